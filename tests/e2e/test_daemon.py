"""`wpctl daemon`, for a daemon that was started with --dir. A user's own is in test_autostart.py."""

import os
import resource
import shutil

from harness import BUILD, DaemonTest, alive, pools, until


class Daemon(DaemonTest):
    def test_a_restart_runs_the_installed_program_with_the_same_options_and_limits(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_NOFILE, (500, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

        self.share_programs()
        program, config, gate = self.dir / "bin/wpd", self.dir / "other.conf", self.gate()
        config.write_text(good := pools(default="max_workers = 3;"))
        self.start(program="bin/wpd", after=["--config", "other.conf"], cwd=self.dir, preexec_fn=limit_files)
        job = self.submit("--shell", f"echo before; {gate.script}; echo after; exit 7")
        pid, started = self.running(job), self.call("Status")["started"]

        config.write_text("stop_timeot = 1;")
        self.assertIn("did you mean stop_timeout", self.wpctl("daemon", "restart", code=78).stderr)
        config.write_text(good)
        program.unlink()
        self.assertIn("the daemon stays", self.wpctl("daemon", "restart", code=1).stderr)
        self.assertEqual(self.call("Status")["started"], started)

        shutil.copy(BUILD / "wpd", program)
        self.assertEqual(self.wpctl("daemon", "restart").stdout, b"the daemon has restarted, and 1 job carried on\n")
        self.assertEqual(os.readlink(f"/proc/{self.daemon.pid}/exe"), str(program))
        self.assert_fields(self.call("Status"), pid=self.daemon.pid, config=str(config))
        self.assertEqual(self.wpctl("run", "--shell", "ulimit -n").stdout, b"500\n")

        # The daemon kills what a dead runner leaves behind, and must not take the older runners for that.
        self.wpctl("run", "--shell", "kill -9 $PPID; sleep 1000", code=125)
        self.assertTrue(alive(pid))
        gate.open()
        self.assertEqual(self.wpctl("log", "-f", job, code=7).stdout, b"before\nafter\n")

    def test_a_stop_waits_for_the_jobs_and_a_second_one_ends_them(self):
        self.start()
        pid = self.running(self.submit("sleep", 1000))
        first = self.spawn("daemon", "stop")
        until(lambda: self.call("Status")["stopping"])
        self.assertIn("already stopping", self.wpctl("daemon", "restart", code=1).stderr)
        self.assertIsNone(first.poll())
        self.wpctl("daemon", "stop")
        self.assertFalse(alive(pid) or alive(self.daemon.pid))
        self.finish(first)
        self.await_exit()
        self.assertEqual(self.wpctl("daemon", "stop").stdout, b"no daemon was running\n")
        self.assertIn("wpd --dir", self.wpctl("daemon", "start", code=69).stderr)

    def test_mistakes_name_the_next_step(self):
        self.assertIn("start, stop and restart", self.wpctl("daemon", "reboot", code=64).stderr)
        self.assertIn("sudo systemctl restart wpd", self.wpctl("--system", "daemon", "restart", code=64).stderr)
        self.assertIn("not called wpd.sock", self.wpctl("--socket", "other.sock", "daemon", "stop", code=64).stderr)
