"""With no service at all."""

import json
import os

from harness import MIB, DaemonTest, alive, until


class Autostart(DaemonTest):
    def setUp(self):
        super().setUp()
        del self.env["WPD_SOCKET"]
        self.env["HOME"] = str(self.home)
        self.popen = {}
        self.choice = ["--user"] if os.path.exists("/etc/wpd/wpd.conf") else []
        if os.geteuid() == 0:  # root's own daemon would be the machine's
            self.share_programs()
            os.chown(self.home, 65534, 65534)
            self.popen = dict(user=65534, group=65534, extra_groups=[], program=str(self.dir / "bin/wpctl"))

    def end_daemon(self):
        self.wpctl(*self.choice, "daemon", "stop", **self.popen)

    def test_start_restart_and_stop(self):
        def wpctl(*words, code=0):
            return self.wpctl(*self.choice, *words, code=code, **self.popen)

        pid = json.loads(wpctl("daemon", "start", "--json").stdout)["pid"]
        self.addCleanup(self.end_daemon)
        self.assertEqual(wpctl("daemon", "start").stdout.decode(), f"the daemon is running, with pid {pid} and 0 running jobs\n")
        wpctl("submit", "sleep", 1000)
        job = until(lambda: json.loads(wpctl("show", "--json", 1).stdout).get("pid"))

        database = next(self.home.rglob("wpd.db"))
        database.chmod(0)
        self.assertRegex(wpctl("daemon", "restart", code=69).stderr, "jobs are still running.*\n.*did not start: .*wpd.db")
        database.chmod(0o600)
        self.assertTrue(alive(job))
        self.assertEqual(wpctl("daemon", "stop").stdout, b"no daemon was running; stopped the 1 job that it had left\n")
        self.assertFalse(alive(job))
        pid = json.loads(wpctl("daemon", "restart", "--json").stdout)["pid"]
        self.assertEqual(json.loads(wpctl("show", "--json", 1).stdout)["state"], "interrupted")
        self.assertEqual(wpctl("daemon", "stop").stdout, b"the daemon has stopped\n")
        self.assertFalse(alive(pid))

    def test_twenty_at_once_start_one_daemon(self):
        self.assertIn("starts your own", self.wpctl(*self.choice, "status", code=69, **self.popen).stderr)
        submitters = [self.spawn(*self.choice, "submit", "true", **self.popen) for _ in range(20)]
        results = [self.finish(submitter) for submitter in submitters]
        self.addCleanup(self.end_daemon)
        self.assertEqual(sorted(int(result.stdout) for result in results), list(range(1, 21)))
        self.assertRegex("".join(result.stderr for result in results), r"\Awpctl: started your own daemon [^\n]*\n\Z")
        self.wpctl(*self.choice, "wait", *range(1, 21), **self.popen)

    def test_the_log_of_earlier_daemons_is_kept(self):
        def start_and_end():
            self.wpctl(*self.choice, "run", "true", **self.popen)
            self.end_daemon()

        start_and_end()
        start_and_end()
        [log] = self.home.rglob("wpd.log")
        self.assertEqual(log.read_text().count("is listening"), 2)
        with open(log, "a") as file:
            file.write("\n" * MIB)
        start_and_end()
        self.assertEqual([path.read_text().count("is listening") for path in (log.with_suffix(".log.old"), log)], [2, 1])

    def test_a_broken_configuration_is_reported(self):
        (self.home / ".config/wpd").mkdir(parents=True)
        (self.home / ".config/wpd/wpd.conf").write_text("stop_timeot = 1;\n")
        self.assertIn("did you mean stop_timeout", self.wpctl(*self.choice, "run", "true", code=78, **self.popen).stderr)

    def test_check_reads_the_file_of_the_daemon_that_wpctl_would_use(self):
        if os.geteuid() != 0:
            self.skipTest("it needs root, for an /etc of its own")
        system, own = self.dir / "etc/wpd/wpd.conf", self.home / ".config/wpd/wpd.conf"
        for path in system, own:
            path.parent.mkdir(parents=True)
        own.write_text("")
        (self.dir / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")

        def check(*options, code=0, **env):
            script = 'mount --bind etc /etc; exec setpriv --reuid=65534 --regid=65534 --clear-groups bin/wpd --check "$@"'
            result = self.wpctl("-m", "sh", "-ec", script, "-", *options, program="unshare", code=code, env={**self.env, **env})
            return result.stdout.decode() + result.stderr

        self.assertEqual(check(), f"{own} is valid\n")
        system.write_text("stop_timeot = 1;\n")
        self.assertIn("/etc/wpd/wpd.conf:1: unknown setting", check(code=78))
        self.assertEqual(check("--user"), f"{own} is valid\n")
        self.assertIn(f"{self.dir}/wpd.conf does not exist", check(WPD_SOCKET="wpd.sock"))

        # Only root's daemon takes the first of these, and only a user's the second.
        system.write_text('pools = { p = { handler = ["cat"]; user = "root"; nice = -5; }; };\n')
        self.assertEqual(check(), "/etc/wpd/wpd.conf is valid\n")
        system.write_text('pools = { p = { handler = ["cat"]; }; };\n')
        self.assertIn("add user", check(code=78, WPD_SOCKET="/run/wpd/wpd.sock"))
