"""wpctl run."""

import os
import signal
import subprocess

from harness import DaemonTest, alive, pools, proc_status, until


class Run(DaemonTest):
    def test_it_runs_on_the_callers_streams_and_exits_as_the_job_did(self):
        self.start()
        result = self.wpctl("run", "--shell", "cat; echo warned >&2; exit 7", input=b"\0in\xff", code=7)
        self.assertEqual(result.stdout, b"\0in\xff")
        self.assertEqual(result.stderr, "warned\n")
        self.assertEqual(self.wpctl("run", "--shell", "kill -9 $$", code=137).stderr, "")
        self.assertIn("command not found", self.wpctl("run", "no-such-program", code=127).stderr)

    def test_a_terminal_stays_a_terminal(self):
        self.start()
        terminal = self.terminal()
        run = self.spawn("run", "--shell", "test -t 0 && read word && echo got $word", stdin=terminal.device)
        os.write(terminal.master, b"typed\n")
        self.assertEqual(self.finish(run).stdout, b"got typed\n")

    def test_a_pipeline_ends_when_its_reader_does(self):
        self.start()
        run = self.spawn("run", "yes")
        run.stdout.close()
        self.assertEqual(run.wait(), 128 + signal.SIGPIPE)
        self.assertEqual(run.stderr.read(), b"")

    def catching_signals(self, run):
        until(lambda: int(proc_status(run.pid)["SigBlk"], 16) >> (signal.SIGTERM - 1) & 1)
        return run

    def test_signals_are_forwarded(self):
        self.start()
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
            run = self.spawn("run", "--shell", f"trap 'exit 42' {number:d}; echo ready; sleep 1000 & wait")
            self.assertEqual(run.stdout.readline(), b"ready\n")
            self.catching_signals(run).send_signal(number)
            self.finish(run, 42)

    def test_a_signal_that_its_caller_ignores_is_not_forwarded(self):
        self.start()
        run = self.spawn("-c", "trap '' INT; exec wpctl run sleep 1000", program="sh")
        until(lambda: self.jobs())
        self.running(1)
        self.catching_signals(run).send_signal(signal.SIGINT)
        run.terminate()
        self.finish(run, code=128 + signal.SIGTERM)

    def test_it_is_cancelled_when_its_caller_goes(self):
        self.start(pools(default="max_workers = 1;"))
        running = self.spawn("run", "sleep", 1000)
        until(lambda: self.jobs())
        pid = self.running(1)
        queued = self.catching_signals(self.spawn("run", "touch", "ran"))
        queued.send_signal(signal.SIGINT)
        self.finish(queued, 130)
        running.kill()
        self.wpctl("wait", "--idle")
        self.assertEqual(self.states(), ["cancelled"] * 2)
        self.assertFalse(alive(pid) or (self.dir / "ran").exists())

    def test_it_is_cancelled_when_the_daemon_goes(self):
        self.env["WPD_RECONNECT"] = "100ms"
        for end, code in (self.stop, 125), (self.power_cut, 70):
            self.start(pools(default="max_workers = 0;"))
            run = self.catching_signals(self.spawn("run", "touch", "ran", stdout=subprocess.DEVNULL))
            end()
            self.finish(run, code)
        self.start(pools(default="max_workers = 1;"))
        self.assertEqual(self.states(), ["cancelled"] * 2)

    def test_in_the_background_it_takes_nothing_from_the_terminal(self):
        self.start()
        terminal = self.terminal()
        script = "set -m; wpctl run readlink /proc/self/fd/0 >fore; wpctl run readlink /proc/self/fd/0 >back & wait"
        self.wpctl("-wc", "bash", "-c", script, program="setsid", stdin=terminal.device, stderr=terminal.device)
        self.assertEqual([(self.dir / name).read_text()[:8] for name in ("fore", "back")], ["/dev/pts", "/dev/nul"])
