"""Handlers that work on many jobs at once, and what limits their starts: rates, groups and retry_after."""

import collections
import shutil
import time

from handling import Handling, do, handler, lines
from harness import ROOT, pools, until

HOLD, HANG = do("await until_exists('go')"), do("await asyncio.sleep(1000)")


class Concurrent(Handling):
    def pool_text(self, settings, *features):
        shutil.copy(ROOT / "tests/e2e/async_puppet.py", self.dir)
        return pools(default=handler(["python3", "-IS", "async_puppet.py", *features]) + f'directory = "{self.dir}";' + settings)

    def hold(self, count, payload=HOLD):
        before = len(self.seen())
        self.wpctl("map", "--detach", input=lines([payload] * count))
        until(lambda: len(self.seen()) == before + count)

    def release(self):
        (self.dir / "go").touch()


class Concurrency(Concurrent):
    def test_a_pool_grows_only_when_its_handlers_are_full_and_answers_come_in_any_order(self):
        self.start(self.pool_text("concurrency = 50; max_workers = 2;"))
        self.hold(49)
        first, _ = self.ask("1")
        self.assertEqual(self.handlers(1), {first})
        self.hold(51)
        self.assertEqual([worker["running"] for worker in self.pool()["workers"]], [50, 50])
        self.assertIn("every worker", self.job(self.give("1"))["reason"])
        self.release()
        self.wpctl("wait", "--idle")
        self.assertEqual(collections.Counter(self.states()), {"succeeded": 102})
        (self.dir / "go").unlink()
        self.hold(10)
        self.assertEqual([worker["running"] for worker in self.pool()["workers"]], [5, 5])
        self.wpctl("remove")
        self.assertEqual(self.worker_states(), ["busy", "retiring"])
        self.release()
        self.handlers(1)

    def test_a_timeout_and_a_cancel_reach_only_their_own_job(self):
        self.start(self.pool_text("concurrency = 20; max_workers = 1;", "cancel", "context"))
        self.hold(10)
        pids = self.handlers(1)
        late, cancelled = self.give(HANG, "--timeout", "50ms"), self.give(HANG)
        until(lambda: cancelled in self.seen())
        self.wpctl("cancel", cancelled)
        self.wpctl("wait", late, code=124), self.wpctl("wait", cancelled, code=125)
        context = self.ask(do("answer = {'result': job['context']}"), "--label", "l", "--group", 'a "b"')
        self.assert_fields(context, label="l", group='a "b"', key=None, deliveries=1)
        self.release()
        self.wpctl("wait", *range(1, 11))
        self.assertEqual((self.handlers(1), len(self.seen())), (pids, 13))

    def test_a_handler_that_does_not_stop_a_job_finishes_its_others_and_is_replaced(self):
        deaf = do("while True:\n try: await asyncio.sleep(1000)\n except asyncio.CancelledError: pass")
        for features, kill_timeout in ([], "1h"), (["cancel"], "1s"):
            self.start(self.pool_text(f'concurrency = 20; max_workers = 1; kill_timeout = "{kill_timeout}";', *features))
            self.hold(5)
            old, = self.handlers(1)
            stuck = self.give(deaf, "--timeout", "20ms")
            until(lambda: "retiring" in self.worker_states())
            self.release()
            self.wpctl("wait", stuck, code=124)
            self.assertNotEqual(self.ask("1")[0], old)
            self.assertEqual(len(set(self.seen())), len(self.seen()))
            self.stop()
            (self.dir / "go").unlink()

    def test_the_job_that_kills_handlers_is_found_and_the_others_lose_no_attempt(self):
        self.start(self.pool_text("concurrency = 200; max_workers = 1;", "context"))
        jobs = [do("await asyncio.sleep(0.01); answer = {'result': job['context']['uid']}")] * 150
        jobs[70] = do("os._exit(3)")
        self.assertEqual(len(set(self.mapped(jobs, code=1))), 149)
        self.assertEqual([job["id"] for job in self.jobs() if job["state"] != "succeeded"], [71])
        self.assertEqual({job["attempts"] for job in self.jobs()}, {1})
        self.assertEqual(self.job(71)["reason"], "its handler exited with 3")

    def test_nested_jobs_finish_when_every_place_is_taken(self):
        self.start(self.pool_text("concurrency = 3; max_workers = 1; group_limit = 1;"))
        leaf = "await wpctl('run', '--group', 'g', '--payload', '1')"
        middle = do(f"answer = {{'result': ({leaf})[0]}}")
        top = do(f"answer = {{'result': (await wpctl('run', '--payload', {middle!r}))[:2]}}")
        self.assertEqual(self.mapped([top] * 6), [[0, "0\n"]] * 6)
        self.assertEqual(self.mapped([middle] * 3, "--group", "g"), [0] * 3)

    def test_large_payloads_run_together_and_a_call_outlasts_the_jobs_beside_it(self):
        self.start(self.pool_text("concurrency = 2; max_workers = 1;"))
        self.hold(2, do(f"await until_exists('go')  # {'x' * (3 << 20)}"))
        self.release()
        nested = do("answer = {'result': (await wpctl('run', '--key', str(job['id']), '--payload', '1'))[0]}")
        self.assertEqual(self.mapped([nested, do("answer = {'result': 0}")] * 10), [0] * 20)


class RetryAfter(Concurrent):
    def test_it_uses_up_no_retry_and_a_throttle_outlasts_a_restart(self):
        self.start(self.pool_text("max_workers = 1;"))
        thrice = do("if job['attempt'] < 4: answer = {'retry_after': 0.001, 'error': '429'}")
        self.ask(thrice)
        self.assert_fields(self.job(1), state="succeeded", attempts=4)
        self.assertEqual(self.job(1)["history"][0]["reason"], "its handler put it off for 1ms: 429")
        self.assertIn("has to be a number", self.wpctl("run", "--payload", do("answer = {'retry_after': -1}"), code=1).stderr)
        later = self.give(do("answer = {'retry_after': '2d', 'throttle': True}"))
        until(lambda: self.job(later)["state"] == "waiting")
        self.crash()
        self.start()
        self.assertRegex(self.job(later)["reason"], "again in 1d 23h")
        self.assertRegex(self.job(self.give("1"))["reason"], "throttle, so nothing starts for 1d 23h")
        self.assertIn("next start in 1d 23h", self.wpctl("status").stdout.decode())
        self.wpctl("resume")
        self.ask("1")


class Rates(Concurrent):
    def test_no_window_has_more_starts_even_with_retries_and_crashes(self):
        self.start(pools(default='rate = "4/300ms"; max_workers = 8; retry_delay = "1ms";'))
        self.wpctl("map", "--detach", "--retries", 1, "--shell", "[ {} != 3 -o $WPD_ATTEMPT = 2 ]", input=lines(range(11)))
        until(lambda: "rate of 4 in 300ms" in (self.job(11)["reason"] or "") or self.job(11)["started"])
        self.crash()
        self.start()
        self.wpctl("wait", "--label", "map-1")
        stamps = sorted(attempt["started"] for job in self.jobs() for attempt in [job, *job.get("history", [])])
        seconds = [time.mktime(time.strptime(stamp[:19], "%Y-%m-%dT%H:%M:%S")) + float(stamp[19:-1]) for stamp in stamps]
        self.assertEqual(len(seconds), 12)
        self.assertGreaterEqual(min(b - a for a, b in zip(seconds, seconds[4:])), 0.299)

    def test_payloads_count_too_and_a_reload_keeps_the_count(self):
        self.start(self.pool_text('concurrency = 10; rate = "3/h";'))
        self.ask("1")
        self.wpctl("map", "--detach", input=lines(range(5)))
        until(lambda: self.states().count("succeeded") == 3)
        self.crash()
        self.start()
        self.assertRegex(self.job(4)["reason"], "rate of 3 in 1h, so nothing starts for (59m|1h)")
        self.assertEqual(len(self.seen()), 3)
        self.reload(self.pool_text('concurrency = 10; rate = "5 / 1 hour";'))
        until(lambda: self.states().count("succeeded") == 5)
        self.assertEqual(self.job(6)["state"], "queued")
        self.assertIn('such as "25/5s"', self.reload(self.pool_text('rate = "25/5";'), code=78).stderr)


class Groups(Concurrent):
    def test_groups_take_turns_with_each_other_and_with_the_jobs_that_have_none(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("pause")
        for name, count, options in ("a", 4, ["--group", "a"]), ("-", 3, []), ("b", 1, ["--group", "b"]), ("c", 2, ["--group", "c"]):
            self.wpctl("map", "--detach", *options, "--shell", "printf %s {} >>order", input=lines([name] * count))
        self.submit("--group", "b", "--priority", 1, "--shell", "printf B >>order")
        self.crash()
        self.start()
        self.wpctl("resume")
        self.wpctl("wait", "--idle")
        self.assertEqual((self.dir / "order").read_text(), "Ba-cba-ca-a")

    def test_a_limit_of_one_keeps_the_order_through_retries_restarts_and_reloads(self):
        self.start(pools(default='max_workers = 4; group_limit = 1; retry_delay = "1h";'))
        gate = self.gate()
        first = self.submit("--group", "a", "--retries", 1, "--shell", f"{gate.script}; false")
        second, third = (self.submit("--group", "a", "sleep", 1000) for _ in range(2))
        self.running(first)
        self.restart()
        self.assertEqual(self.job(second)["reason"], f"its group a is at the group_limit of 1, with job {first} running")
        self.assertEqual(len(self.jobs("--json")), 3)
        self.wpctl("run", "--group", "b", "wpctl", "run", "--group", "b", "true")
        gate.open()
        until(lambda: self.job(first)["state"] == "waiting")
        self.assertRegex(self.job(second)["reason"], f"runs in order, and job {first} is due in (59m|1h)")
        self.assertEqual(len(self.jobs("--json")), 5)
        self.wpctl("cancel", first)
        self.running(second)
        self.assertEqual(self.job(third)["state"], "queued")
        self.reload(pools(default="max_workers = 4; group_limit = 2;"))
        self.running(third)

    def test_a_priority_does_not_take_a_job_past_those_that_it_would_wait_for(self):
        self.start(pools(default="group_limit = 1;"))
        self.wpctl("pause")
        for name, options in ("a", []), ("b", ["--after", 1]), ("c", ["--priority", 1]):
            self.submit("--group", "g", *options, "--shell", f"printf {name} >>order")
        self.wpctl("resume")
        self.wpctl("wait", 1, 2, 3)
        self.assertEqual((self.dir / "order").read_text(), "abc")
