"""Workers, bounds, the queue, and stopping."""

import json
import os
import signal
import socket
import subprocess

from harness import WPD, DaemonTest, alive, pools, proc_status, until


class Sizing(DaemonTest):
    def test_grows_on_demand_up_to_the_maximum(self):
        self.start(pools(default="min_workers = 1; max_workers = 3;"))
        until(lambda: self.worker_states() == ["idle"])
        gate = self.gate()
        jobs = [self.submit(*gate.command) for _ in range(5)]
        pids = [self.running(job) for job in jobs[:3]]
        pool = json.loads(self.wpctl("status", "--json").stdout)["pools"][0]
        self.assert_fields(pool, running=3, queued=2)
        self.assert_columns(pool["workers"], name=[f"worker-{i}" for i in range(3)],
                            state=["busy"] * 3, job=jobs[:3], pid=pids)
        self.assertIn("busy", self.job(jobs[4])["reason"])
        gate.open()
        self.wpctl("wait", *jobs)
        self.assertEqual(self.pool()["counters"]["succeeded"], 5)

    def test_add_starts_workers_at_once_and_the_offset_survives_until_the_bounds_change(self):
        self.start(pools(default="max_workers = 0;"))
        self.assertIn("no workers", self.wpctl("submit", "true").stderr)
        self.assertEqual(self.wpctl("add", 2).stdout, b"default: min_workers 0 -> 2, max_workers 0 -> 2\n")
        self.assertEqual(len(self.worker_states()), 2)
        self.wpctl("wait", 1)
        self.crash()
        self.start()
        self.assertEqual(self.pool()["offset"], 2)
        self.assertEqual(len(self.worker_states()), 2)
        self.stop()
        self.start(pools(default="max_workers = 1;"))
        self.assertEqual(self.pool()["max_workers"], 1)
        self.stop()
        self.start(pools(default="max_workers = 0;"))
        self.assertEqual(self.pool()["max_workers"], 0)

    def test_remove_takes_idle_workers_first_and_lets_a_busy_one_finish(self):
        self.start(pools(default="min_workers = 3; max_workers = 3;"))
        gate = self.gate()
        job = self.submit(*gate.command)
        self.running(job)
        self.wpctl("remove", 2)
        self.assertEqual(self.worker_states(), ["busy"])
        self.wpctl("remove")
        self.assertEqual(self.worker_states(), ["retiring"])
        self.assertIn("cancel", self.wpctl("remove", code=64).stderr)
        gate.open()
        self.wpctl("wait", job)
        until(lambda: self.log.read_text().count(": ended") == 3)
        self.assertEqual(self.log.read_text().count(": started in pool default"), 3)
        self.wpctl("add")
        self.assertEqual(self.pool()["workers"][0]["name"], "worker-3")

    def test_add_knows_its_limits(self):
        self.start("max_total_workers = 3;" + pools(default="max_workers = 2;"))
        self.assertIn("submit", self.wpctl("add", "sleep", 5, code=64).stderr)
        self.assertIn("max_total_workers", self.wpctl("add", 2, code=64).stderr)
        self.assertEqual(self.pool()["offset"], 0)

    def test_an_idle_daemon_does_not_wake(self):
        self.start()
        self.wpctl("run", "true")

        def switches():
            return proc_status(self.daemon.pid)["voluntary_ctxt_switches"]

        def stays_asleep():
            before = switches()
            self.finish(self.spawn("0.5", program="sleep"))
            return switches() == before

        until(stays_asleep)


class Queues(DaemonTest):
    def test_a_full_queue_rejects_and_the_job_never_runs(self):
        self.start(pools(default="max_workers = 1; queue_size = 2;"))
        gate = self.gate()
        for _ in range(3):
            self.submit(*gate.command)
        refusal = self.wpctl("submit", "touch", "ran", code=75)
        self.assertEqual(refusal.stdout, b"")
        self.assertIn("queue_size", refusal.stderr)
        gate.open()
        self.wpctl("wait", "--idle")
        self.assertEqual(self.states(), ["succeeded"] * 3)
        self.assertEqual(self.pool()["counters"]["rejected"], 1)
        self.assertFalse((self.dir / "ran").exists())

    def test_pools_are_independent(self):
        self.start(pools(default="max_workers = 0;", fast="max_workers = 1;"))
        stuck = self.submit("true")
        self.assertEqual(self.wpctl("run", "-p", "fast", "printenv", "WPD_POOL").stdout, b"fast\n")
        self.assertEqual(self.job(stuck)["state"], "queued")
        self.assertIn("did you mean fast", self.wpctl("submit", "-p", "fats", "true", code=66).stderr)

    def test_a_pool_that_leaves_the_file_keeps_its_queue(self):
        self.start(pools(old="max_workers = 0;"))
        job = self.submit("-p", "old", "true")
        self.stop()
        self.start("")
        self.assertEqual(self.pool("old")["queued"], 1)
        self.assertIn("has left the configuration", self.attention())
        self.wpctl("submit", "-p", "old", "true", code=66)
        self.stop()
        self.start(pools(old=""))
        self.wpctl("wait", job)


class Stopping(DaemonTest):
    def test_running_jobs_finish_while_new_ones_are_only_queued(self):
        self.start(pools(default="max_workers = 1;"))
        gate = self.gate()
        first = self.submit(*gate.command)
        self.running(first)
        self.daemon.terminate()
        until(lambda: self.call("Status")["stopping"])
        self.assertIn("stopping", self.wpctl("submit", "touch", "ran").stderr)
        gate.open()
        self.await_exit()
        self.assertFalse((self.dir / "ran").exists() or self.socket.exists())
        self.start()
        self.wpctl("wait", first, first + 1)

    def test_jobs_that_outlast_stop_timeout_are_interrupted(self):
        self.start('stop_timeout = "100ms";' + pools(default='kill_timeout = "100ms";'))
        job = self.submit("--shell", "trap '' TERM; echo $$ >pids; sleep 1000")
        [pid] = self.pids_in("pids", 1)
        self.stop()
        self.assertFalse(alive(pid))
        self.start()
        self.assertEqual(self.job(job)["state"], "interrupted")
        self.assertIn("1 job was interrupted (1)", self.attention())

    def test_a_second_signal_skips_the_wait(self):
        self.start('stop_timeout = "never";')
        pid = self.running(self.submit("sleep", 1000))
        self.daemon.terminate()
        until(lambda: self.call("Status")["stopping"])
        self.assertTrue(alive(pid))
        self.stop()
        self.assertFalse(alive(pid))

    def test_systemd_hears_of_readiness_and_of_the_stop(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.bind(str(self.dir / "notify"))
            self.start(env={"NOTIFY_SOCKET": str(self.dir / "notify")})
            self.stop()
            notify.setblocking(False)
            heard = b""
            while b"STOPPING=1" not in heard:
                heard += notify.recv(4096)
        self.assertTrue(heard.startswith(b"READY=1"))

    def test_a_killed_runner_fails_only_its_own_job(self):
        self.start(pools(default="max_workers = 1;"))
        job = self.submit("--shell", "env -i setsid sleep 1000 & echo $PPID $! >pids; wait")
        runner, grandchild = self.pids_in("pids", 1)
        os.kill(runner, signal.SIGKILL)
        self.assertIn("wpd-runner", self.wpctl("wait", job, code=125).stderr)
        self.assertFalse(alive(grandchild))
        self.wpctl("run", "true")

    def test_output_of_the_last_jobs_can_still_be_fetched(self):
        self.start()
        gate = self.gate()
        map = self.spawn("map", "--shell", f"{gate.script}; head -c {{}} /dev/zero", stdin=subprocess.PIPE)
        map.stdin.write(b"100000\n")
        map.stdin.close()
        until(lambda: self.states() == ["running"])
        self.daemon.terminate()
        gate.open()
        self.assertEqual(len(map.stdout.read()), 100000)
        self.assertEqual(map.wait(), 0)
        self.await_exit()

    def test_a_log_that_nobody_reads_holds_nothing_up(self):
        daemon = self.spawn("--dir", self.home, "--verbose", program=WPD)
        until(self.socket.exists)
        self.wpctl("map", "true", input=(b"x" * 2000 + b"\n") * 100)
        daemon.terminate()
        self.assertEqual(daemon.wait(), 0)
