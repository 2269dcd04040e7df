"""Reaping, timeouts, leaked workers and a slow disk."""

import itertools
import os
import signal
import socket

import deadmount
from harness import BUILD, PATIENCE, DaemonTest, alive, pools, until


class Faulty(DaemonTest):
    """With the daemon that tests/e2e/faults.c is linked into."""

    def start_faulty(self, config, **variables):
        self.start(config, env={"WPD_FAULTS": str(self.dir), **variables}, program=BUILD / "wpd-faulty")

    def shift_clock(self, clock, seconds):
        (self.dir / "next").write_text(str(seconds))
        (self.dir / "next").rename(self.dir / clock)


class Reaping(Faulty):
    def test_idle_workers_end_down_to_the_minimum_and_their_threads_are_gone(self):
        self.start(pools(default='min_workers = 1; max_workers = 4; idle_timeout = "200ms";'))
        gate = self.gate()
        for job in [self.submit(*gate.command) for _ in range(4)]:
            self.running(job)
        self.assertEqual(self.worker_threads(), 4)
        gate.open()
        until(lambda: self.worker_threads() == 1)
        self.assertEqual(self.worker_states(), ["idle"])
        self.assertEqual(self.pool()["counters"]["reaped"], 3)

    def test_a_jump_of_the_wall_clock_goes_unnoticed(self):
        self.start_faulty(pools(default='max_workers = 2; idle_timeout = "1h"; job_timeout = "1h"; stall_timeout = "1h";',
                                quick='idle_timeout = "100ms"; job_timeout = "100ms";'))
        self.running(long := self.submit("sleep", 1000))
        for seconds in 86400, -86400:
            self.wpctl("run", "true")
            short = self.submit("-p", "quick", "sleep", 1000)
            self.shift_clock("wall", seconds)
            self.wpctl("wait", short, code=124)
            until(lambda: self.worker_states("quick") == [])
            self.assertEqual(self.job(long)["state"], "running")
            self.assertEqual(self.worker_states(), ["busy", "idle"])
        self.assertLess(self.job(self.submit("true"))["submitted"], self.job(long)["started"])


class SlowDisk(Faulty):
    def test_it_shows_in_the_status_while_the_watchdog_is_fed_and_jobs_go_on(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.bind(str(self.dir / "notify"))
            notify.settimeout(PATIENCE)
            self.start_faulty("", NOTIFY_SOCKET=str(self.dir / "notify"), WATCHDOG_USEC="1000000")
            pid = self.running(self.submit("sleep", 1000))
            disk = self.gate()
            submit = self.spawn("submit", "true")
            for expected in b"the disk is slow", b"WATCHDOG=1":
                while expected not in notify.recv(4096):
                    pass
        self.assertIn("the disk is slow", self.attention())
        self.assertTrue(alive(pid))
        self.assertIsNone(submit.poll(), "the id must not be printed before the flush")
        disk.open()
        self.wpctl("wait", int(self.finish(submit).stdout))


class Timeouts(Faulty):
    def test_a_job_may_shorten_the_pools_timeout_but_not_lengthen_it(self):
        self.start(pools(default='job_timeout = "1h";', strict='job_timeout = "100ms";'))
        self.assertIn("timed_out", self.wpctl("run", "--timeout", "100ms", "sleep", 1000, code=124).stderr)
        self.assertIn("only shorten", self.wpctl("run", "-p", "strict", "--timeout", "1h", "sleep", 1000, code=124).stderr)
        for bad in "0", "soon", "-1":
            self.wpctl("submit", "--timeout", bad, "true", code=64)

    def test_stall_timeout_ends_only_a_job_that_does_nothing(self):
        self.start(pools(default='max_workers = 4; stall_timeout = "2s";', slow=""))
        gate = self.gate()
        busy = self.submit("--shell", "while [ ! -e done ]; do sleep 0.05; done")
        waiting = self.submit("wpctl", "run", "-p", "slow", *gate.command)
        self.running(waiting)
        self.assertIn("stall_timeout", self.wpctl("wait", self.submit("sleep", 1000), code=124).stderr)
        (self.dir / "done").touch()
        gate.open()
        self.wpctl("wait", busy, waiting)

    def test_status_mentions_a_job_that_has_been_still_for_minutes(self):
        self.start_faulty("")
        self.running(job := self.submit("sleep", 1000))
        self.assertEqual(self.attention(), "")
        shifts = itertools.count(600, 600)

        def ten_minutes_on():
            self.shift_clock("monotonic", next(shifts))
            self.call("Signal", id=job, signal=signal.SIGWINCH)  # wakes the worker, which looks at the clock
            return self.attention()

        self.assertRegex(until(ten_minutes_on), r"job 1 has been silent and still for \d+[mh]")
        self.wpctl("cancel", job)
        self.wpctl("wait", job, code=125)

    def test_log_max_cuts_the_output_and_not_the_job(self):
        self.start(pools(default='log_max = "100 KB";'))
        job = self.submit("--shell", "head -c 1000000 /dev/zero; touch finished")
        self.wpctl("wait", job)
        self.assertEqual(len(self.wpctl("log", job, code=74).stdout), 102400)
        self.assertIn("cut at log_max", self.wpctl("log", job, code=74).stderr)
        self.assertEqual(self.job(job)["output_lost"], 897600)
        self.assertTrue((self.dir / "finished").exists())
        for form in [], ["--json"]:
            self.assertIn("cut at log_max", self.wpctl("map", *form, "seq", input=b"100000\n", code=74).stderr)


class Leaks(Faulty):
    LIMITS = 'max_workers = 1; kill_timeout = "100ms";'

    def dead_mount(self, name="dead"):
        if not deadmount.is_possible():
            self.skipTest("mounting needs root and /dev/fuse")
        mount = deadmount.DeadMount(self.dir / name)
        self.addCleanup(mount.release)
        return mount

    def test_a_job_beyond_sigkill_is_written_off_and_keeps_its_resources(self):
        mount = self.dead_mount()
        self.start("resources = { gpu = { slots = 1; }; };" + pools(default=self.LIMITS))
        job = self.submit("--need", "gpu", "--timeout", "2s", "--shell", "echo before; exec cat dead/file")
        pid = self.running(job)
        self.wpctl("wait", job, code=124)
        self.assertTrue(alive(pid))
        until(lambda: self.worker_states() == ["idle", "leaked"])
        self.assertIn("worker-0 has leaked", self.wpctl("status").stdout.decode())
        self.assertIn("worker-0: leaked: it has not come back from job 1", self.log.read_text())
        self.assertEqual(self.wpctl("log", job).stdout, b"before\n")

        needy = self.submit("--need", "gpu", "true")
        self.wpctl("run", "true")
        self.assertEqual(self.job(needy)["state"], "queued")
        mount.release()
        self.wpctl("wait", needy)
        self.assertEqual(self.worker_states(), ["idle"])
        self.assertEqual(self.pool()["counters"]["replaced"], 1)
        self.assertEqual(self.job(job)["state"], "timed_out")

    def test_a_worker_thread_that_hangs_is_written_off(self):
        mount = self.dead_mount()
        self.start(pools(default=self.LIMITS))
        os.symlink(mount.path / "file", self.home / "output/1.1.stdout")
        job = self.submit("--timeout", "2s", "--shell", "echo $$ >pids; echo hello; exec sleep 1000")
        [pid] = self.pids_in("pids", 1)
        self.wpctl("wait", job, code=124)
        self.assertIn("leaked", self.worker_states())
        until(lambda: not alive(pid), "the job to be killed without its worker's help")
        self.wpctl("run", "true")
        mount.release()
        until(lambda: self.worker_threads() == 1)

    def test_max_total_workers_caps_the_leak_and_the_daemon_still_stops(self):
        mounts = [self.dead_mount(name) for name in "ab"]  # the kernel lets one look-up at a time into each
        self.start("max_total_workers = 2;" + pools(default=self.LIMITS + 'job_timeout = "1s";'))
        for mount in mounts:
            self.wpctl("wait", self.submit("cat", mount.path / "file"), code=124)
        self.assertEqual(self.job(self.submit("true"))["state"], "queued")
        self.assertEqual(self.worker_states(), ["leaked"] * 2)
        self.assertIn("max_total_workers (2) is reached, with 2 leaked", self.attention())
        self.stop()

    def test_a_thread_that_exits_is_replaced_and_its_job_fails(self):
        self.start_faulty(pools(default=self.LIMITS))
        (self.dir / "exit-threads").touch()
        job = self.submit("sleep", 1000)
        self.assertIn("exited unexpectedly", self.wpctl("wait", job, code=125).stderr)
        (self.dir / "exit-threads").unlink()
        self.wpctl("run", "true")
        until(lambda: self.worker_threads() == 1)
        self.assertEqual(self.pool()["workers"][0]["name"], "worker-1")
        self.assertEqual(self.pool()["counters"]["replaced"], 1)
        self.assertIn("worker-0 exited unexpectedly", self.attention())
        self.assertIn("worker-0: leaked: its thread exited", self.log.read_text())
