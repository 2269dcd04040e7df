"""Retries, delays and dependencies, and what changes stored jobs."""

import json
import time

from handling import Handling, do, lines
from harness import pools, until

QUICK = 'retry_delay = "1ms";'
THIRD_TIME = "echo out $WPD_ATTEMPT; echo err $WPD_ATTEMPT >&2; [ $WPD_ATTEMPT -ge 3 ]"


class Retries(Handling):
    def test_pause_does_not_wait_for_the_next_try(self):
        self.start()
        gate = self.gate()
        self.running(self.submit("--retries", 1, "--shell", f"{gate.script}; false"))
        pause = self.spawn("pause", "--wait")
        self.assertEqual(pause.stdout.readline(), b"default: paused\n")
        gate.open()
        self.finish(pause)
        self.assertIn(self.states(), (["waiting"], ["queued"]))

    def test_each_attempt_keeps_its_outcome_and_output(self):
        self.start(pools(default=QUICK))
        job = self.submit("--retries", 5, "--shell", "head -c $((20000 * (WPD_ATTEMPT == 1))) /dev/zero;" + THIRD_TIME)
        self.wpctl("wait", job)
        record = self.job(job)
        self.assertEqual(record["attempts"], 3)
        self.assert_columns(record["history"], attempt=[1, 2], exit_code=[1, 1])
        self.assertEqual([self.wpctl("log", "--attempt", n, job).stdout for n in (1, 2, 3)], [bytes(20000) + b"out 1\n", b"out 2\n", b"out 3\n"])
        self.assertEqual(self.wpctl("log", job).stdout, b"out 3\n")
        self.assertEqual(self.wpctl("log", job).stderr, "err 3\n")
        self.assertEqual(self.wpctl("log", "-f", "--attempt", 2, job).stdout, b"out 2\nout 3\n")
        self.wpctl("log", "--attempt", 4, job, code=66)
        self.wpctl("log", "-f", "--attempt", 2, self.submit("--delay", "100ms", "true"), code=66)
        self.assertRegex(self.wpctl("show", job).stdout.decode(), "Attempt 2: failed after .*: exited with 1")
        self.assert_fields(self.pool()["counters"], failed=0, retried=2)

    def test_they_run_out_back_off_and_cover_timeouts(self):
        self.start(pools(default='retries = 2; retry_delay = "100ms";'))
        job = self.submit("--shell", "date +%s.%N >>times; false")
        hung, once = self.submit("--timeout", "10ms", "--retries", 1, "sleep", 1000), self.submit("--retries", 0, "false")
        self.wpctl("run", "false", code=1)
        self.wpctl("wait", job, hung, once, code=1)
        first, second, third = map(float, (self.dir / "times").read_text().split())
        self.assertTrue(second - first >= 0.1 and third - second >= 0.2)
        self.assert_columns(self.jobs(), state=["failed", "timed_out", "failed", "failed"], attempts=[3, 2, 1, 1])
        self.wpctl("run", "--retries", 1, "true", code=64)

    def test_followers_see_each_attempt_and_a_map_only_the_last(self):
        self.start(pools(default=QUICK + "retries = 2;"))
        gate = self.gate()
        follow = self.spawn("log", "-f", self.submit("--shell", f"echo begun; {gate.script}; {THIRD_TIME}"))
        self.assertEqual(follow.stdout.raw.read(6), b"begun\n")
        gate.open()
        done = self.finish(follow)
        self.assertEqual(done.stdout, b"out 1\nbegun\nout 2\nbegun\nout 3\n")
        self.assertIn("attempt 2 of job 1 failed", done.stderr)
        self.assertEqual(self.wpctl("map", "-k", "--shell", "echo {};" + THIRD_TIME, input=b"a\nb\n").stdout, b"a\nout 3\nb\nout 3\n")

    def test_payloads_are_retried_unless_their_handler_says_not(self):
        self.start_puppet(QUICK + "retries = 2;")
        self.assertEqual(self.mapped([do("answer = {'result': job['attempt']} if job['attempt'] == 3 else {'error': 'not yet'}"),
                                      do("job['attempt'] == 1 and os._exit(1); answer = {'result': job['attempt']}"),
                                      do("answer = {'error': 'never', 'retry': False}")], code=1), [3, 2])
        self.assertEqual([job["attempts"] for job in self.jobs()], [3, 2, 1])
        self.wpctl("retry", 1)
        self.wpctl("wait", 1, code=1)
        self.assertEqual(self.job(1)["attempts"], 6)
        self.assertEqual(self.wpctl("log", "--attempt", 3, 1).stdout, b"3\n")

    def test_a_cancelled_job_is_not_tried_again_even_after_a_crash(self):
        self.start(pools(default='retries = 5; retry_delay = "1h"; kill_timeout = "1h";'))
        waiting, stubborn = self.submit("--shell", "echo once; false"), self.submit("--shell", "trap '' TERM; echo $$ >pids; sleep 1000")
        until(lambda: self.states("--state", "waiting") == ["waiting"])
        self.assertIn("tried again in", self.job(waiting)["reason"])
        self.pids_in("pids", 1)
        self.wpctl("cancel", waiting, stubborn)
        self.power_cut()
        self.start()
        self.assertEqual(self.states(), ["cancelled"] * 2)
        self.assertEqual(self.wpctl("log", waiting).stdout, b"once\n")

    def test_jobs_that_are_due_during_a_restart_run_once(self):
        self.start(pools(default='retry_delay = "700ms"; max_workers = 3;'))
        note = "echo $WPD_JOB_ID.$WPD_ATTEMPT >>ran;"
        cut_off = self.submit("--retries", 1, "--shell", note + "[ $WPD_ATTEMPT = 2 ] || { echo $$ >pids; sleep 1000; }")
        self.pids_in("pids", 1)
        self.wpctl("pause")
        delayed, far = self.submit("--delay", "300ms", "--shell", note), self.submit("--delay", "1d", "true")
        due = time.monotonic() + 0.3
        self.power_cut()
        until(lambda: time.monotonic() > due)
        self.start()
        self.crash()
        self.start()
        self.wpctl("resume")
        self.wpctl("wait", cut_off, delayed)
        self.assertEqual(sorted((self.dir / "ran").read_text().split()), ["1.1", "1.2", "2.1"])
        self.assertEqual(self.job(cut_off)["history"][0]["state"], "interrupted")
        self.assertEqual(self.job(far)["state"], "waiting")
        self.assertEqual(self.pool()["waiting"], 1)
        self.assertRegex(self.job(far)["reason"], "due in (23h 59m|1d)")


class Dependencies(Handling):
    def test_after_and_after_any_hold_across_a_restart(self):
        self.start(pools(default="max_workers = 0;"))
        good, bad = self.submit("true"), self.submit("false")
        self.submit("--after", good, "true")
        skipped = self.submit("--after", f"{good},{bad}", "true")
        self.submit("--after", skipped, "true")
        self.submit("--after-any", skipped, "--after", good, "true")
        self.assertEqual(self.states("--state", "waiting"), ["waiting"] * 4)
        self.crash()
        self.start()
        self.assertEqual(self.job(skipped)["reason"], "it waits for job 1 and 1 more")
        self.wpctl("add", 2)
        self.wpctl("wait", "--idle")
        self.assertEqual(self.states(), ["succeeded", "failed", "succeeded", "skipped", "skipped", "succeeded"])
        self.assertIn("job 2 did not succeed", self.wpctl("wait", skipped, code=125).stderr)
        self.wpctl("run", "--after", good, "--after-any", bad, "true")
        self.wpctl("run", "--after", bad, "true", code=125)
        self.wpctl("submit", "--after", 999, "true", code=66)
        self.wpctl("submit", "--after", "", "true", code=64)

    def test_a_dependency_counts_only_when_its_retries_are_over(self):
        self.start(pools(default=QUICK))
        flaky = self.submit("--delay", "50ms", "--retries", 2, "--shell", THIRD_TIME)
        self.assertEqual(self.wpctl("map", "-k", "--after", flaky, "echo", input=b"a\nb\n").stdout, b"a\nb\n")

    def test_a_long_chain_and_a_wide_fan_in_are_skipped_and_retried_whole(self):
        self.start_puppet()
        self.wpctl("pause")
        client = self.connect()
        chain = [client.call("Submit", payload={"do": "job['attempt'] == 1 and os._exit(1)"})["id"]]
        for _ in range(1500):
            chain.append(client.call("Submit", payload=0, after=chain[-1:])["id"])
        last = client.call("Submit", payload=0, after=chain)["id"]
        self.wpctl("resume")
        self.wpctl("wait", last, code=125)
        self.assertIn(b"1 left out", self.wpctl("retry", last).stdout)
        self.assertIn(b"retried 1502 jobs; 1501 of them", self.wpctl("retry", chain[0]).stdout)
        self.wpctl("wait", last)
        self.assertTrue(self.seen() == [chain[0], *chain, last])

    def test_a_job_lends_its_place_to_what_its_job_waits_for(self):
        self.start(pools(default="max_workers = 1;"))
        script = "a=$(wpctl submit true); b=$(wpctl submit --after $a true); wpctl run --after $b echo done"
        self.assertEqual(self.wpctl("run", "--shell", script).stdout, b"done\n")
        self.assertIn("could never end", self.wpctl("run", "--shell", "wpctl run --after $WPD_JOB_ID true", code=76).stderr)

    def test_waiting_jobs_count_against_the_queue(self):
        self.start(pools(default="queue_size = 1;", now='queue = "handoff";'))
        self.submit("--delay", "1h", "true")
        for pool in "default", "now":
            self.wpctl("submit", "-p", pool, "--delay", "1h", "true", code=75)


class Keys(Handling):
    def test_a_key_lasts_as_long_as_its_job(self):
        self.start()
        job = self.submit("--key", "k", "echo", "once")
        self.wpctl("wait", job)
        self.crash()
        self.start()
        again = self.wpctl("submit", "--key", "k", "echo", "once")
        self.assertEqual(int(again.stdout), job)
        self.assertIn("already exists", again.stderr)
        self.assertEqual(self.wpctl("run", "--key", "k", "echo", "once").stdout, b"once\n")
        self.assertIn("different", self.wpctl("submit", "--key", "k", "echo", "twice", code=65).stderr)
        self.wpctl("clean", job)
        self.assertGreater(self.submit("--key", "k", "echo", "twice"), job)

    def test_submitters_that_race_get_one_job_even_from_a_full_queue(self):
        self.start_puppet("max_workers = 0; queue_size = 40;")
        for round, option in enumerate(["key", "unique"]):
            clients = [self.connect() for _ in range(20)]
            for client in clients:
                client.send("Submit", payload=[1], **{option: "k"})
            self.assertEqual(len({client.receive()["parameters"]["id"] for client in clients}), 1)
            self.assertEqual(len(self.jobs()), round + 1)
            self.assertEqual(self.pool()["queued"], round + 1)
        self.wpctl("map", "--detach", input=lines(range(38)))
        self.give("[1]", "--key", "k")
        self.wpctl("submit", "--key", "k", "--payload", "[2]", code=65)

    def test_a_map_with_a_key_goes_on_where_it_stopped(self):
        self.start()
        words = ["map", "-k", "--key", "k", "--shell", "echo {} | tee -a ran"]
        first = self.spawn(*words, stdin=-1)
        first.stdin.write(b"a\nb\n")
        first.stdin.flush()
        until(lambda: self.states() == ["succeeded"] * 2)
        first.kill()
        until(lambda: self.call("List", all=True)["input_cut_short"])
        self.wpctl(*words, input=b"a\nx\nc\n", code=65)
        for _ in range(2):
            self.assertEqual(self.wpctl(*words, input=b"a\nb\nc\n").stdout, b"a\nb\nc\n")
        for other in b"a\nb\n", b"a\nb\nd\nc\n":
            self.assertIn("input is different", self.wpctl(*words, input=other, code=65).stderr)
        self.assertEqual(sorted((self.dir / "ran").read_text().split()), ["a", "b", "c"])

    def cut_short(self, *words):
        """Leaves a map of one item, whose input has not ended."""
        before = len(self.jobs())
        first = self.spawn(*words, stdin=-1)
        first.stdin.write(b"a\n")
        first.stdin.flush()
        until(lambda: len(self.jobs()) > before)
        first.kill()
        until(lambda: self.call("List", all=True)["input_cut_short"])

    def test_a_map_that_goes_on_keeps_its_own_options(self):
        self.start('resources = { gpu = { slots = ["x"]; env = "GPU"; }; };' + pools(default="max_workers = 2;"))
        gate = self.gate()
        first = self.submit(*gate.command)
        words = "--key", "k", "--shell", "echo {} $GPU"
        self.cut_short("map", "--after", first, "--need", "gpu", *words)
        self.wpctl("map", "--detach", *words, input=b"a\nb\n")
        self.assertEqual(self.states(), ["running", "waiting", "waiting"])
        gate.open()
        self.assertEqual(self.output(3), b"b x\n")

    def test_a_map_does_not_go_on_if_its_own_needs_can_no_longer_be_met(self):
        self.start("resources = { gpu = { slots = 1; }; };")
        self.cut_short("map", "--key", "k", "--need", "gpu", "true")
        self.wpctl("wait", "--idle")
        self.reload("# nothing")
        self.assertIn("no resource gpu", self.wpctl("map", "--key", "k", "true", input=b"a\nb\n", code=65).stderr)

    def test_a_map_that_has_halted_goes_on_only_after_a_retry(self):
        self.start(pools(default="max_workers = 1; queue_size = 1;"))
        words, items = ("map", "-k", "--halt", "--key", "k", "--shell", "[ -e mended ] && echo {}"), lines(range(9))
        self.assertIn("--label map-1 ", self.wpctl(*words, input=items, code=1).stderr)
        stored = self.states()
        self.assertIn("has halted at job 1", self.wpctl(*words, input=items, code=1).stderr)
        self.assertEqual(self.states(), stored)
        (self.dir / "mended").touch()
        for job in range(1, len(stored) + 1):
            self.wpctl("retry", job)
            self.wpctl("wait", job)
        self.assertEqual(self.wpctl(*words, input=items).stdout, items)

    def test_a_map_with_a_unique_name_is_not_queued_twice(self):
        self.start(pools(default="max_workers = 0;"))
        for _ in range(2):
            self.assertEqual(self.wpctl("map", "--detach", "--unique", "u", "true", input=b"a\n").stdout, b"map-1\n")
        self.assertEqual(self.states(), ["queued"])

    def test_a_map_that_only_follows_another_says_so_and_fails_with_it(self):
        self.start(pools(default="max_workers = 0;"))
        self.cut_short("map", "--unique", "u", "echo")
        second = self.spawn("map", "--unique", "u", "echo")
        self.assertIn(b"nothing is queued", second.stderr.readline())
        self.wpctl("add")
        result = self.finish(second, code=1)
        self.assertEqual(result.stdout, b"a\n")
        self.assertIn("cut short", result.stderr)


class Changes(Handling):
    def test_retry_takes_the_unsuccessful_unless_told_otherwise(self):
        self.start()
        self.wpctl("map", "--label", "l", "--shell", "echo {} >>ran; [ {} = a ] || [ $WPD_ATTEMPT = 2 ]", input=b"a\nb\n", code=1)
        self.wpctl("run", "--label", "l", "false", code=1)
        self.assertEqual(self.wpctl("retry", "--label", "l").stdout,
                         b"retried 1 job; 1 left out\njob 3: it was started with `run`, and its caller has gone\n")
        self.wpctl("wait", 1, 2)
        self.assertEqual(json.loads(self.wpctl("retry", "--json", "--state", "succeeded").stdout)["retried"], 2)
        self.wpctl("wait", "--idle")
        self.assertEqual(sorted((self.dir / "ran").read_text().split()), ["a", "a", "b", "b", "b"])
        self.assertIn("`run`", self.wpctl("retry", 3, code=65).stderr)
        self.wpctl("retry", 99, code=66)

    def test_retry_is_on_disk_and_stops_at_a_full_queue(self):
        self.start(pools(default="max_workers = 0;"))
        self.wpctl("map", "--detach", "true", input=lines(range(1000)))
        self.wpctl("cancel", "--state", "queued")
        self.reload(pools(default="max_workers = 0; queue_size = 300;"))
        self.assertIn("after retrying 300 jobs", self.wpctl("retry", "-p", "default", code=75).stderr)
        self.crash()
        self.start()
        self.assertEqual([job["item"] for job in self.jobs("--state", "queued")], [str(n) for n in range(300)])

    def test_prioritize_reorders_unstarted_jobs_for_good(self):
        self.start(pools(default="max_workers = 0;"))
        self.wpctl("map", "--detach", "--shell", "echo {} >>ran", input=b"a\nb\nc\nd\n")
        self.wpctl("prioritize", 5, 3)
        self.crash()
        self.start()
        self.assertEqual(self.wpctl("prioritize", -1, 1).stdout, b"gave 1 job the priority -1\n")
        self.wpctl("add")
        self.wpctl("wait", "--idle")
        self.assertEqual((self.dir / "ran").read_text().split(), ["c", "b", "d", "a"])
        self.assertIn(b"1 had already started", self.wpctl("prioritize", 9, 1).stdout)

    def test_output_goes_to_the_users_file_and_stays(self):
        self.start(pools(default=QUICK))
        (self.dir / "1.log").write_text("stale")
        job = self.submit("--output", "{id}.log", "--retries", 2, "--shell", THIRD_TIME)
        self.assertRegex(self.wpctl("log", "-f", job).stderr, "goes to /.*/1.log")
        self.wpctl("map", "--output", "all", "echo", input=b"a\nb\n")
        self.assertIn("cannot open its output file", self.wpctl("wait", self.submit("--output", "all/where", "true"), code=126).stderr)
        self.wpctl("clean", "--all")
        self.assertEqual((self.dir / "1.log").read_text(), "out 1\nerr 1\nout 2\nerr 2\nout 3\nerr 3\n")
        self.assertEqual(sorted((self.dir / "all").read_text().split()), ["a", "b"])


class Corners(Handling):
    def test_retry_keeps_a_delay_and_a_unique_name(self):
        self.start()
        failed = self.submit("--unique", "u", "--shell", "test -e mended")
        delayed = self.submit("--delay", "1h", "--after", failed, "true")
        self.wpctl("wait", delayed, code=125)
        namesake = self.submit("--unique", "u", "sleep", 1000)
        self.assertIn(b"retried 0 jobs", self.wpctl("retry", failed).stdout)
        self.wpctl("cancel", namesake)
        self.wpctl("wait", namesake, code=125)
        (self.dir / "mended").touch()
        self.wpctl("retry", failed)
        self.wpctl("wait", failed)
        self.assertEqual(self.job(delayed)["state"], "waiting")

    def test_a_delayed_job_that_waits_for_room_gets_it_in_time_even_when_nested(self):
        self.start(pools(default='max_workers = 1; queue = "handoff"; on_full = "block";'))
        self.assertEqual(self.wpctl("map", "--delay", "50ms", "echo", input=b"a\n").stdout, b"a\n")
        self.assertEqual(self.wpctl("run", "wpctl", "run", "--delay", "50ms", "echo", "b").stdout, b"b\n")

    def test_mistakes_with_columns_and_output_names_are_told(self):
        self.start()
        self.assertIn("--colsep", self.wpctl("map", "echo", "{1}", code=64).stderr)
        self.assertIn("inside double quotes", self.wpctl("map", "--colsep", ",", "echo", "{1}", input=b'1,"a""\n', code=65).stderr)
