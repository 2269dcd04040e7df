"""With no service at all."""

import json
import os
import signal

from harness import DaemonTest, alive, until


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
        pid = json.loads(self.wpctl(*self.choice, "status", "--json", **self.popen).stdout)["pid"]
        os.kill(pid, signal.SIGTERM)
        until(lambda: not alive(pid))

    def test_twenty_at_once_start_one_daemon(self):
        self.assertIn("starts your own", self.wpctl(*self.choice, "status", code=69, **self.popen).stderr)
        submitters = [self.spawn(*self.choice, "submit", "true", **self.popen) for _ in range(20)]
        results = [self.finish(submitter) for submitter in submitters]
        self.addCleanup(self.end_daemon)
        self.assertEqual(sorted(int(result.stdout) for result in results), list(range(1, 21)))
        self.assertRegex("".join(result.stderr for result in results), r"\Awpctl: started your own daemon [^\n]*\n\Z")
        self.wpctl(*self.choice, "wait", *range(1, 21), **self.popen)

    def test_a_broken_configuration_is_reported(self):
        (self.home / ".config/wpd").mkdir(parents=True)
        (self.home / ".config/wpd/wpd.conf").write_text("stop_timeot = 1;\n")
        self.assertIn("did you mean stop_timeout", self.wpctl(*self.choice, "run", "true", code=78, **self.popen).stderr)
