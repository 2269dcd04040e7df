"""Jobs that wait for jobs."""

import time

from harness import SANITIZED, DaemonTest, pools, slow, until

ONE = "max_workers = 1;"


class Lending(DaemonTest):
    @slow
    def test_two_thousand_nested_jobs_finish_on_two_threads(self):
        count = 200 if SANITIZED else 2000
        self.start(pools(default=ONE))
        self.wpctl("pause")
        self.wpctl("map", "--detach", "wpctl", "run", "true", input=b"x\n" * count)
        self.wpctl("resume")
        wait, most = self.spawn("wait", "--label", "map-1"), 0
        while wait.poll() is None:
            most = max(most, self.worker_threads())
            time.sleep(0.02)
        self.finish(wait)
        self.assertEqual(self.pool()["counters"]["succeeded"], 2 * count)
        self.assertEqual(most, 2)
        until(lambda: self.worker_threads() == 1)

    def test_every_way_of_waiting_finishes_in_a_pool_of_one(self):
        scripts = ["wpctl run wpctl run echo done", "wpctl wait $(wpctl submit true) && echo done",
                   "env -i setsid -w $(command -v wpctl) --socket $WPD_SOCKET run echo done",
                   "wpctl log -f $(wpctl submit echo done)", "seq 30 | wpctl map true && echo done"]
        self.start(pools(default=ONE))
        for queue in "", 'queue_size = 1; on_full = "block";', 'queue = "handoff"; on_full = "block";':
            self.reload(pools(default=ONE + queue))
            for script in scripts + ["wpctl submit true >&2; wpctl submit true >&2; echo done"]:
                self.assertEqual(self.output(self.submit("--shell", script)), b"done\n")

    def test_a_lent_place_runs_only_what_is_waited_for_one_at_a_time(self):
        self.start(pools(default=ONE))
        first, second = self.gate(), self.gate()
        parent = self.submit("--shell", f"{first.script}; seq 3 | wpctl map --shell '{second.script}; :'")
        self.submit("--priority", 9, "true")
        first.open()
        until(lambda: self.states() == ["running", "queued", "running", "queued", "queued"])
        self.assertIn("waiting", self.wpctl("status").stdout.decode())
        second.open()
        self.wpctl("wait", parent)

    def test_two_full_pools_that_wait_for_each_other_finish(self):
        self.start(pools(default=ONE, other=ONE))
        gate = self.gate()
        jobs = [self.submit("-p", own, "--shell", f"{gate.script}; wpctl run -p {theirs} true")
                for own, theirs in (("default", "other"), ("other", "default"))]
        gate.open()
        self.wpctl("wait", *jobs)

    def test_nested_work_finishes_while_the_daemon_drains(self):
        self.start('stop_timeout = "never";' + pools(default=ONE))
        gate = self.gate()
        self.running(self.submit("--shell", f"{gate.script}; wpctl run touch ran"))
        self.daemon.terminate()
        until(lambda: self.call("Status")["stopping"])
        gate.open()
        self.await_exit()
        self.assertTrue((self.dir / "ran").exists())

    def test_a_holder_that_only_waits_for_room_is_no_deadlock(self):
        self.start("resources = { gpu = { slots = 1; }; };" + pools(next=ONE + 'queue_size = 1; on_full = "block";'))
        gate = self.gate()
        self.submit("-p", "next", *gate.command), self.submit("-p", "next", "true")
        holder = self.submit("--need", "gpu", "wpctl", "submit", "-p", "next", "--need", "gpu", "true")
        until(lambda: self.pool("next")["blocked"])
        gate.open()
        self.wpctl("wait", int(self.output(holder)))


class Deadlocks(DaemonTest):
    def refusal(self, *arguments):
        return self.wpctl("log", "-f", self.submit(*arguments), code=76).stderr

    def test_waiting_for_oneself(self):
        self.start()
        for script in "wait $WPD_JOB_ID", "wait --idle", "log -f $WPD_JOB_ID", "pause --wait":
            self.assertRegex(self.refusal("--shell", f"wpctl {script}"), r"job \d waits for itself")

    def test_a_cycle_is_spelled_out(self):
        self.start(pools(default=ONE))
        self.assertIn("job 3 waits for job 1, which waits for job 2, which waits for job 3",
                      self.refusal("wpctl", "run", "wpctl", "run", "wpctl", "wait", 1))

    def test_a_resource_that_the_waiter_holds(self):
        self.start("resources = { gpu = { slots = 2; }; };")
        for script in "wpctl run --need gpu=2 touch ran", "echo ran | wpctl map --need gpu=2 touch":
            self.assertRegex(self.refusal("--need", "gpu", "--shell", script), r"which needs gpu, which is held by job \d")
        self.wpctl("run", "--need", "gpu", "wpctl", "run", "--need", "gpu", "true")
        self.assertEqual(len(self.jobs()), 4)
        self.assertFalse((self.dir / "ran").exists())

    def test_of_two_holders_that_each_need_more_only_the_second_is_refused(self):
        self.start("resources = { gpu = { slots = 2; }; };" + pools(default="max_workers = 2;"))
        gate = self.gate()
        jobs = [self.submit("--need", "gpu", "--shell", f"{gate.script}; wpctl run --need gpu true") for _ in range(2)]
        self.running(jobs[1])
        gate.open()
        self.wpctl("wait", *jobs, code=1)
        self.assertEqual(sorted(job["exit_code"] for job in self.jobs(*jobs)), [0, 76])

    def test_nesting_past_max_total_workers(self):
        self.start("max_total_workers = 3;" + pools(default=ONE, spare="min_workers = 1;"))
        self.wpctl("wait", self.submit(*["wpctl", "run"] * 2, "true"))
        self.assertIn("max_total_workers", self.refusal(*["wpctl", "run"] * 3, "true"))
