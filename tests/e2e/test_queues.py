"""Priorities, the kinds of queue, pausing and resources."""

from harness import DaemonTest, pools, until

GPUS = 'resources = { gpu = { slots = ["a", "b"]; env = "DEVICES"; }; database = { slots = 1; }; };'


class Order(DaemonTest):
    def test_higher_priority_runs_first_and_equals_in_order_across_a_restart(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("pause")
        for priority in 0, 5, -1, 5, 0:
            self.assertIn("paused", self.wpctl("submit", "--priority", priority, "--shell", "echo $WPD_JOB_ID >>order").stderr)
        self.crash()
        self.start()
        self.assertEqual(self.pool()["paused"], True)
        self.assertEqual(self.states(), ["queued"] * 5)
        self.wpctl("resume")
        self.assertEqual(self.pids_in("order", 5), [2, 4, 1, 5, 3])

    def test_pause_can_wait_for_running_jobs(self):
        self.start(pools(default="max_workers = 1;", other=""))
        gate = self.gate()
        self.running(self.submit("--shell", f"{gate.script}; exit 1"))
        self.submit("true")
        pause = self.spawn("pause", "--wait", "-p", "default")
        self.assertEqual(pause.stdout.readline(), b"default: paused\n")
        self.wpctl("run", "-p", "other", "true")
        self.assertIsNone(pause.poll())
        gate.open()
        self.finish(pause)
        self.assertEqual(self.states("-p", "default"), ["failed", "queued"])


class FullQueues(DaemonTest):
    def fill(self, settings, queued=1, top=""):
        self.start(top + pools(default="max_workers = 1;" + settings))
        gate = self.gate()
        for _ in range(queued + 1):
            self.submit(*gate.command)
        return gate

    def test_a_handoff_takes_a_job_only_for_a_free_worker(self):
        gate = self.fill('queue = "handoff";', 0)
        self.wpctl("submit", "true", code=75)
        gate.open()
        self.wpctl("wait", 1)
        self.assertEqual(self.wpctl("map", "-k", "echo", input=b"1\n2\n3\n").stdout, b"1\n2\n3\n")
        self.wpctl("pause")
        self.assertIn("paused", self.wpctl("submit", "true", code=75).stderr)

    def blocked(self, *arguments):
        def count():
            return sum(pool["blocked"] for pool in self.call("Status")["pools"])

        before, process = count(), self.spawn(*arguments)
        until(lambda: count() > before)
        return process

    def test_block_is_first_come_first_served(self):
        gate = self.fill('queue_size = 1; on_full = "block";')
        first, quitter, second = (self.blocked("submit", "touch", name) for name in ("first", "quitter", "second"))
        quitter.kill()
        quitter.wait()
        self.assertEqual(len(self.jobs()), 2)
        gate.open()
        self.assertEqual([self.finish(process).stdout for process in (first, second)], [b"3\n", b"4\n"])
        self.wpctl("wait", "--idle")
        self.assertFalse((self.dir / "quitter").exists())

    def test_a_blocked_submitter_is_told_when_its_pool_or_the_daemon_goes(self):
        settings = 'max_workers = 0; queue = "handoff"; on_full = "block";'
        self.start(pools(default=settings, old=settings))
        in_old, in_default = self.blocked("submit", "-p", "old", "true"), self.blocked("submit", "true")
        self.reload(pools(default=settings))
        self.finish(in_old, 66)
        self.stop()
        self.finish(in_default, 75)

    def test_drop_oldest_drops_among_the_lowest_priority(self):
        self.fill('queue_size = 3; on_full = "Drop-Oldest";', 0)
        for priority in 5, 1, 1, 3:
            self.submit("--priority", priority, "true")
        self.assertEqual(self.states(), ["running", "queued", "dropped", "queued", "queued"])
        self.wpctl("wait", 3, code=125)

    def test_caller_runs(self):
        self.fill('queue_size = 1; on_full = "caller_runs";', top=GPUS)
        script = "cat; echo out $DEVICES; exit 3"
        result = self.wpctl("submit", "--shell", script, input=b"in ", env={**self.env, "DEVICES": "a"}, code=3)
        self.assertEqual(result.stdout, b"")
        self.assertEqual(result.stderr, "out\n")
        self.assertEqual(self.wpctl("run", "--shell", script, input=b"in ", code=3).stdout, b"in out\n")
        self.wpctl("submit", "no-such-program", code=127)
        self.wpctl("submit", "--need", "gpu", "true", code=75)
        self.wpctl("submit", "--timeout", "1h", "true", code=75)
        self.wpctl("pause")
        self.wpctl("submit", "true", code=75)
        self.assertEqual(len(self.jobs()), 2)


class Resources(DaemonTest):
    def test_slots_reach_the_job_and_override_the_callers_variable(self):
        self.start(GPUS + pools(default="max_workers = 4;", both='need = ["gpu=2"];'))
        env = {**self.env, "DEVICES": "mine"}
        self.assertEqual(self.wpctl("run", "printenv", "DEVICES", env=env).stdout, b"\n")
        self.assertEqual(self.wpctl("run", "-p", "both", "printenv", "DEVICES", env=env).stdout, b"a,b\n")
        self.running(self.submit("--need", "gpu", "sleep", 1000))
        self.assertEqual(self.wpctl("run", "--need", "gpu", "printenv", "DEVICES").stdout, b"b\n")
        self.assertRegex(self.wpctl("status").stdout.decode(), r"gpu a +sleep 1000(.|\n)*gpu: 1 of 2 slots taken")

    def test_an_impossible_need_is_refused(self):
        self.start(GPUS)
        self.assertIn("has only 2", self.wpctl("submit", "--need", "gpu=2", "--need", "gpu", "true", code=65).stderr)
        self.assertIn("did you mean gpu", self.wpctl("map", "--need", "gpus", "true", code=65).stderr)
        self.wpctl("submit", "--need", "gpu=0", "true", code=64)
        self.assertEqual(self.jobs(), [])

    def test_needs_in_opposite_orders_across_pools_all_finish_and_never_share_a_slot(self):
        self.start(GPUS + pools(default="max_workers = 4;", other="max_workers = 4;"))
        exclusive = ["--shell", "mkdir $DEVICES database && rmdir $DEVICES database"]
        for _ in range(30):
            self.submit("--label", "l", "--need", "gpu", "--need", "database", *exclusive)
            self.submit("--label", "l", "--need", "database", "--need", "gpu", "-p", "other", *exclusive)
        self.wpctl("wait", "--label", "l")

    def test_a_large_request_is_not_starved_holds_no_worker_and_survives_a_restart(self):
        self.start(GPUS + pools(default="max_workers = 2;", small='max_workers = 2; need = "gpu";'))
        self.running(self.submit("-p", "small", "sleep", 1000))
        large = self.submit("--need", "gpu=2", "--shell", "echo $WPD_JOB_ID >>order; test $DEVICES = a,b")
        small = [self.submit("-p", "small", "--shell", "echo $WPD_JOB_ID >>order") for _ in range(5)]
        self.assertIn("needs 2 of gpu", self.job(large)["reason"])
        self.assertEqual(self.worker_states(), [])
        self.wpctl("run", "true")
        self.assertEqual(self.states(*small), ["queued"] * 5)
        self.power_cut()
        self.start()
        self.wpctl("wait", large, *small)
        self.assertEqual(self.pids_in("order", 6)[0], large)
