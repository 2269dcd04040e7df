"""A handler's life in its pool: start, growth, resources, replacement and the stop."""

import signal

from handling import ECHO, Handling, do, handler, lines
from harness import alive, pools, until

GPUS = 'resources = { gpu = { slots = ["a", "b"]; env = "GPU"; }; };'


class Life(Handling):
    def test_it_gets_its_own_environment_and_five_descriptors(self):
        self.start_puppet('environment = ["MODE=a b", "HOME=/elsewhere"];', env={"SECRET": "x"})
        variables, descriptors = self.ask(do("answer = {'result': [dict(os.environ), sorted(os.listdir('/proc/self/fd'))]}"),
                                          env={**self.env, "MINE": "x"})
        self.assertEqual(set(variables) - {"LC_CTYPE"}, {"PATH", "HOME", "USER", "LOGNAME", "MODE", "WPD_POOL", "WPD_SOCKET", "WPD_WORKER"})
        self.assert_fields(variables, MODE="a b", HOME="/elsewhere")
        self.assertEqual(len(descriptors), 5 + 2)

    def test_prestart_growth_resizing_and_reaping(self):
        self.start_puppet('min_workers = 1; max_workers = 2; idle_timeout = "200ms";')
        self.handlers(1)
        held = [self.blocked_job() for _ in range(2)]
        pids = self.handlers(2)
        third = self.give("3")
        self.assertEqual(self.states(), ["running", "running", "queued"])
        self.assertEqual(self.states("--state", "running"), ["running"] * 2)
        self.assertEqual(self.states("--state", "queued"), ["queued"])
        self.wpctl("add")
        self.wpctl("wait", third)
        self.wpctl("remove")
        for _, gate in held:
            gate.open()
        left = self.handlers(1)
        until(lambda: not any(map(alive, pids - left)))
        self.assertEqual(self.states(), ["succeeded"] * 3)

    def test_priorities_and_a_pause(self):
        self.start_puppet("max_workers = 1;")
        self.wpctl("pause")
        low, high, middle = (self.give("0", "--priority", n) for n in (0, 9, 5))
        self.assertIn("paused", self.wpctl("status").stdout.decode().splitlines()[2])
        self.wpctl("resume")
        self.wpctl("wait", "--idle")
        self.assertEqual(self.seen(), [high, middle, low])

    def test_a_slow_start_is_no_hang_and_holds_up_no_job(self):
        self.start_puppet('max_workers = 2; job_timeout = "1h";')
        first, busy = self.blocked_job()
        loading = self.gate()
        self.at_start(f"await_gate('{loading.file.name}')")
        second = self.give("2", "--timeout", "900ms")
        until(lambda: "worker-1 has not written its ready line" in self.attention())
        self.assertRegex(self.wpctl("status").stdout.decode(), r"1 running, 1 queued(.|\n)*worker-1 +starting .*no ready line")
        busy.open()
        self.wpctl("wait", first, second)
        loading.open()
        self.handlers(2)

    def test_start_timeout_ends_one_that_never_gets_ready(self):
        self.at_start("time.sleep(1000)")
        self.start_puppet('start_timeout = "100ms";')
        job = self.give("1")
        until(lambda: "within start_timeout" in self.attention())
        self.assert_fields(self.job(job), state="queued", attempts=0)

    def test_its_output_goes_to_the_log_whole_and_as_text(self):
        self.start_puppet("max_workers = 1;")
        self.ask(do("print('hello \\x1b[31m', flush=True)"))
        until(lambda: "worker-0: default: job 1: hello \\x1b[31m\n" in self.log.read_text())
        self.ask(do("print('chatter\\n' * 5000 + 'x' * 100000, file=sys.stderr)"))
        self.stop()
        self.assertEqual([self.log.read_text().count(f": {line}\n") for line in ("chatter", "x" * 1000)], [5000, 100])

    def test_a_stop_queues_unanswered_jobs_again_uncharged(self):
        self.start_puppet("max_workers = 1; prefetch = 3;", "stop_timeout = 0;")
        first, gate = self.blocked_job(then="answer = {'result': job['attempt']}")
        second = self.give("2")
        run = self.spawn("run", "--payload", "3")
        until(lambda: self.pool()["running"] == 3)
        [pid] = self.handlers(1)
        self.stop()
        self.finish(run, 125)
        self.assertFalse(alive(pid))
        gate.open()
        self.start()
        self.wpctl("wait", first, second)
        self.assertEqual(self.output(first), b"1\n")
        self.assertEqual(self.states(), ["succeeded", "succeeded", "cancelled"])

    def test_one_that_ignores_the_end_of_its_input_is_ended(self):
        self.start(pools(default=handler(["sh", "-c", "trap '' TERM; echo >&4; sleep 1000"]) + 'min_workers = 1; kill_timeout = "50ms";'))
        [pid] = self.handlers(1)
        self.stop()
        self.assertFalse(alive(pid))

    def test_nested_payloads_finish_in_a_pool_of_one(self):
        self.start_puppet(f'max_workers = 1; environment = ["ASAN_OPTIONS={self.env["ASAN_OPTIONS"]}"];')
        code, out, _ = self.ask(do("answer = {'result': wpctl('run', '--payload', '42')}"))
        self.assertEqual(code, 0)
        self.assertEqual(out[-4:], "42]\n")

    def test_a_wait_for_a_job_that_is_written_behind_is_refused(self):
        self.start_puppet("max_workers = 1; prefetch = 2;")
        first, gate = self.blocked_job(then="answer = {'result': wpctl('wait', '2')}")
        self.assertIn("behind job 1", self.job(self.give("2"))["reason"])
        gate.open()
        self.assertRegex(self.output(first).decode(), r"\[76, .*prefetched")


class Resources(Handling):
    def test_a_handler_holds_its_slot_for_life_and_yields_above_the_minimum(self):
        self.start(GPUS + pools(default="", warm=self.puppet('need = ["gpu"]; min_workers = 1; max_workers = 4;')))
        gates = [self.blocked_job("-p", "warm", then="answer = {'result': os.environ['GPU']}")[1] for _ in range(2)]
        third = self.give("3", "-p", "warm")
        command = self.submit("--need", "gpu", "printenv", "GPU")
        self.assertEqual(self.states(third, command), ["queued"] * 2)
        for gate in gates:
            gate.open()
        self.wpctl("wait", "--idle")
        self.assertEqual({self.output(1), self.output(2)}, {b'"a"\n', b'"b"\n'})
        self.assertNotEqual(self.output(command).decode().strip(), until(lambda: self.pool("warm")["workers"])[0]["holds"][0]["slots"][0])
        self.handlers(1, "warm")

    def test_a_backlog_does_not_starve_another_pool(self):
        self.start("resources = { gpu = { slots = 1; }; };" +
                   pools(default='need = ["gpu"];', one=self.puppet('need = ["gpu"];'), two=self.puppet('need = ["gpu"];')))
        for pool in "one", "two":
            self.wpctl("map", "--detach", "-p", pool, input=lines([do("time.sleep(0.01)")] * 30000))
        self.wpctl("run", "true")
        until(lambda: all(self.pool(name)["counters"]["succeeded"] for name in ("one", "two")))
        self.assertTrue(self.pool("one")["queued"] and self.pool("two")["queued"])


class Replacement(Handling):
    def test_a_restart_under_load_replaces_all_and_loses_nothing(self):
        self.start_puppet("min_workers = 2; max_workers = 2;")
        old = self.handlers(2)
        run = self.spawn("map", "-k", stdin=-1)
        run.stdin.write(lines([do("time.sleep(0.001)")] * 500))
        run.stdin.flush()
        self.assertEqual(self.wpctl("reload", "--restart", "default").stdout, b"default: replaced 2 handlers\n")
        self.assertFalse(any(map(alive, old)))
        self.assertEqual(len(self.finish(run).stdout.splitlines()), 500)
        self.assertEqual(sorted(self.seen()), list(range(1, 501)))

    def test_they_are_replaced_one_at_a_time_and_between_jobs(self):
        self.start_puppet("min_workers = 2; max_workers = 2;")
        old = self.handlers(2)
        job, busy = self.blocked_job()
        loading = self.gate()
        self.at_start(f"await_gate('{loading.file.name}')")
        restart = self.spawn("reload", "--restart", "default")
        until(lambda: self.worker_states() == ["busy", "idle", "starting"])
        self.assertIn(self.ask("1")[0], old)
        loading.open()
        until(lambda: self.worker_states() == ["idle", "idle", "retiring"])
        self.assertIsNone(restart.poll())
        busy.open()
        self.finish(restart)
        self.assertEqual(self.job(job)["state"], "succeeded")
        self.assertEqual(self.handlers(2) & old, set())

    def test_a_bad_deploy_leaves_the_old_ones(self):
        self.start_puppet("min_workers = 2; max_workers = 2;")
        old = self.handlers(2)
        self.at_start("raise ImportError('no torch')")
        self.assertRegex(self.wpctl("reload", "--restart", "default", code=1).stderr, "before it was ready, its handler exited with 1.*2 old ones stay.*no torch")
        self.assertEqual(self.handlers(2), old)
        self.assertIn(self.ask("1")[0], old)
        self.assertEqual(self.wpctl("submit", "--payload", "1").stderr, "")
        self.assertIn("its handlers go on", self.attention())

    def test_a_restart_tries_the_handler_even_if_there_is_none_to_replace(self):
        self.start_puppet()
        self.at_start("raise ImportError('no torch')")
        self.assertRegex(self.wpctl("reload", "--restart", "default", code=1).stderr, "had none before.*no torch")
        self.at_start("")
        self.wpctl("reload", "--restart", "default")
        self.assertEqual(self.worker_states(), ["idle"])

    def test_a_changed_setting_replaces_them_even_with_no_slot_to_spare(self):
        settings = 'need = ["gpu"]; min_workers = 2; max_workers = 2;'
        self.start_puppet(settings, GPUS)
        old = self.handlers(2)
        self.reload(GPUS + pools(default=self.puppet(settings + 'job_timeout = "1h";')))
        self.assertEqual(self.handlers(2), old)
        self.assertNotIn(b"hunter2", self.reload(GPUS + pools(default=self.puppet(settings + 'environment = ["KEY=hunter2"];'))).stdout)
        until(lambda: not self.handlers(2) & old)
        self.assertEqual(self.ask(do("answer = {'result': os.environ['KEY']}")), "hunter2")

    def test_max_jobs_is_exact_even_with_jobs_written_ahead(self):
        self.start_puppet("max_workers = 2; max_jobs = 300;")
        pids = [pid for pid, _ in self.mapped(range(2000))]
        self.assertEqual(max(map(pids.count, set(pids))), 300)
        self.assertEqual(sorted(self.seen()), list(range(1, 2001)))

    def test_a_pool_changes_its_kind_only_without_unfinished_jobs(self):
        self.start(pools(default="max_workers = 0;"))
        job = self.submit("true")
        self.assertIn("unfinished commands", self.reload(pools(default=handler(ECHO)), code=78).stderr)
        self.stop()
        self.start()
        self.assertEqual(self.ask("1"), 1)
        self.assertEqual(self.job(job)["state"], "queued")
        self.assertIn("restore that", self.attention())
        [pid] = self.handlers(1)
        self.reload(pools(default=""))
        self.wpctl("wait", job)
        until(lambda: not alive(pid))


class Cancelling(Handling):
    def test_it_ends_the_handler_and_the_jobs_ahead_go_to_another(self):
        self.start_puppet("max_workers = 1; prefetch = 4;")
        job, _ = self.blocked_job()
        [pid] = self.handlers(1)
        behind = [self.give(str(n)) for n in range(3)]
        self.assertEqual(self.states(), ["running"] * 4)
        self.wpctl("cancel", job)
        self.wpctl("wait", *behind)
        self.assertEqual(self.job(job)["state"], "cancelled")
        self.assertFalse(alive(pid))
        self.assertEqual([job["attempts"] for job in self.jobs()], [1] * 4)

    def test_the_answer_to_a_job_ahead_is_discarded(self):
        self.start_puppet("max_workers = 1; prefetch = 2;")
        first, gate = self.blocked_job()
        second = self.give("2")
        self.wpctl("cancel", second)
        gate.open()
        self.wpctl("wait", second, code=125)
        jobs = self.jobs()
        self.assert_columns(jobs, state=["succeeded", "cancelled"])
        self.assertEqual([bool(job["result"]) for job in jobs], [True, False])

    def test_it_holds_across_a_crash(self):
        self.start_puppet("max_workers = 1; prefetch = 2;")
        first, gate = self.blocked_job()
        self.wpctl("cancel", self.give("2"))
        self.crash()
        self.start()
        gate.open()
        self.wpctl("wait", "--idle")
        self.assertEqual(self.states(), ["succeeded", "cancelled"])
        self.assertEqual(self.seen(), [first] * 2)

    def test_ctrl_c_cancels_a_run(self):
        self.start_puppet()
        run = self.spawn("run", "--payload", do("time.sleep(1000)"))
        until(self.seen)
        until(lambda: "SigBlk:\t0000000000000000" not in open(f"/proc/{run.pid}/status").read())
        run.send_signal(signal.SIGINT)
        self.finish(run, 130)
        self.wpctl("wait", 1, code=125)
