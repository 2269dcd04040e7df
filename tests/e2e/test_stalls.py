"""What must not stop the rest, or come back for ever."""

import concurrent.futures
import os
import signal
import textwrap

import test_limits
from handling import ECHO, Handling, do, handler, lines
from harness import ROOT, WPCTL, Gate, not_with_thread_sanitizer, pools, until


class Crashes(Handling):
    def test_a_payload_that_takes_the_daemon_down_is_given_up_and_its_neighbours_are_not(self):
        self.start_puppet("max_workers = 2;")
        gate = self.gate()
        self.wpctl("pause")
        guilty = self.give(do("time.sleep(1000)"))
        innocent, after = self.give(do(f"await_gate('{gate.file.name}')")), self.give(do(f"await_gate('{gate.file.name}')"))
        self.wpctl("resume")
        for crashes in range(5):
            until(lambda: self.seen().count(guilty) > crashes)
            if crashes < 4:
                until(lambda: self.seen().count(innocent) > crashes)
            else:
                self.assertIn("one at a time", self.job(innocent)["reason"])
            self.crash()
            self.start()
        gate.open()
        self.wpctl("wait", innocent, after)
        self.assertIn("again and again", self.wpctl("wait", guilty, code=125).stderr)
        self.assertEqual(self.job(guilty)["state"], "interrupted")
        self.assertEqual(self.seen().count(guilty), 5)
        self.assertIn("interrupted", self.attention())
        self.assertEqual(self.job(innocent)["attempts"], 1)
        self.assertIn(b"Deliveries: 3", self.wpctl("show", guilty).stdout)

    def test_a_slow_payload_is_not_blamed_for_two_others_that_take_the_daemon_down(self):
        self.start_puppet("max_workers = 2;")
        gate = self.gate()
        self.wpctl("pause")
        innocent = self.give(do(f"await_gate('{gate.file.name}')"))
        guilty = [self.give(do("time.sleep(1000)")) for _ in range(2)]
        self.wpctl("resume")
        for crashes in range(4):
            until(lambda: self.seen().count(guilty[0]) > crashes and self.seen().count(innocent) > crashes)
            self.crash()
            self.start()
        until(lambda: self.seen().count(innocent) > 4)
        for job in guilty:
            self.assertIn("one at a time", self.job(job)["reason"])
        gate.open()
        self.wpctl("wait", innocent)
        self.crash()

    def test_clean_stops_do_not_count_against_a_payload(self):
        self.start_puppet(top="stop_timeout = 0;")
        job, gate = self.blocked_job()
        for restarts, end in enumerate([self.crash] * 3 + [self.stop] * 4, 1):
            end()
            self.start()
            until(lambda: self.seen().count(job) > restarts)
        gate.open()
        self.wpctl("wait", job)


class Deploys(Handling):
    def test_the_last_good_handler_stays_while_new_ones_do_not_start(self):
        self.start(pools(default=self.puppet('max_workers = 1; idle_timeout = "1h";'), other='idle_timeout = "200ms";'))
        good, _ = self.ask("0")
        self.at_start("sys.exit('a bad deploy')")
        self.wpctl("reload", "--restart", "default", code=1)
        self.reload(self.config.read_text().replace("1h", "1ms"))
        self.wpctl("run", "-p", "other", "true")
        until(lambda: self.pool("other")["counters"]["reaped"])
        self.assertEqual([worker["pid"] for worker in self.pool()["workers"]], [good])
        self.at_start("")
        self.wpctl("reload", "--restart", "default")
        until(lambda: not self.pool()["workers"])


class Halts(test_limits.Faulty):
    def test_two_maps_that_halt_while_a_start_is_being_stored_both_give_up_their_retries(self):
        self.start_faulty(pools(default="min_workers = 3; max_workers = 3; retry_delay = 0;"))
        flush, failures = self.gate(), self.gate()
        flush.open()
        script = f"if [ {{}} = first ]; then [ $WPD_ATTEMPT = 1 ] || {failures.script}; fi; exit 1"
        feeds = [self.connect(), self.connect()]
        for job, feed in enumerate(feeds, 1):
            feed.call("OpenBatch", argv=[script], shell=True, halt=True, retries=1)
            feed.call("AddItems", items=["first"])
            until(lambda: self.job(job)["attempts"] == 2 and self.job(job).get("pid"))
        flush = Gate(self.dir / "gate-1")
        self.addCleanup(flush.open)
        feeds[0].send("AddItems", items=["second"])
        until(lambda: self.pool()["running"] == 3)
        pids = {worker["job"]: worker["pid"] for worker in self.pool()["workers"]}
        for job in 1, 2:
            os.killpg(pids[job], signal.SIGKILL)
            until(lambda: self.pool()["counters"]["failed"] == job)
        flush.open()
        self.wpctl("wait", 3, code=1)
        self.assertEqual(self.job(3)["attempts"], 1)


class NestedMaps(Handling):
    def test_a_map_that_joins_an_earlier_one_lends_its_place(self):
        self.start(pools(default="max_workers = 1;"))
        for option in "--key", "--unique":
            script = f"seq 2 | {WPCTL} map --detach {option} o echo >/dev/null; seq 2 | {WPCTL} map -k {option} o echo"
            self.assertEqual(self.wpctl("run", "sh", "-c", script).stdout, b"1\n2\n")

    def test_a_job_that_follows_a_batch_lends_its_place_after_its_feed_has_closed_and_after_a_retry(self):
        self.start(pools(default="max_workers = 1;"))
        gate = self.gate()
        script = f"""
            from harness import Varlink
            feeder, follower = Varlink("{self.socket}"), Varlink("{self.socket}")
            batch = feeder.call("OpenBatch", argv=["sh", "-c", "{{}}"], waits=True)["batch"]
            follower.send("Follow", more=True, batch=batch)
            follower.receive()
            feeder.call("AddItems", items=["true", "flock -s {gate.file.name} true"], last=True)
            feeder.close()
            while follower.receive().get("continues"):
                pass
        """
        parent = self.submit("env", f"PYTHONPATH={ROOT}/tests/e2e", "python3", "-B", "-c", textwrap.dedent(script))
        until(lambda: self.states() == ["running", "succeeded", "running"])
        self.wpctl("retry", parent + 1)
        gate.open()
        self.wpctl("wait", parent)

    def test_a_map_that_joins_the_one_it_is_part_of_is_refused(self):
        self.start()
        self.wpctl("run", "--unique", "n", "sh", "-c", f"seq 2 | {WPCTL} map --unique n echo", code=76)


class Budgets(Handling):
    @not_with_thread_sanitizer
    def test_maps_whose_readers_stalled_hold_up_neither_another_map_nor_themselves(self):
        self.start(pools(default=handler(ECHO) + "max_workers = 2;"))
        large, modest = lines(['"' + "x" * 12000000 + '"'] * 4), lines(['"' + "x" * 100000 + '"'])
        (self.dir / "large").write_bytes(large)
        maps = []
        for _ in range(6):
            with open(self.dir / "large") as items:
                maps.append(self.spawn("map", stdin=items))
        until(lambda: self.pool()["counters"]["succeeded"] == 24)
        self.assertEqual(self.wpctl("map", input=modest).stdout, modest)
        with concurrent.futures.ThreadPoolExecutor(len(maps)) as readers:
            self.assertEqual(list(readers.map(lambda process: len(self.finish(process).stdout), maps)), [len(large)] * 6)

    def test_large_submissions_that_wait_in_one_pool_let_modest_ones_into_another(self):
        self.start(pools(full=handler(ECHO) + 'max_workers = 0; queue_size = 1; on_full = "block";', default=""))
        self.submit("-p", "full", "--payload", "1")
        (self.dir / "large").write_text('"' + "x" * 8000000 + '"')
        for _ in range(10):
            with open(self.dir / "large") as payload:
                self.spawn("submit", "-p", "full", "--payload", "-", stdin=payload)
        until(lambda: "large calls wait" in self.attention())
        self.wpctl("run", "true", "x" * 100000)


class Messages(Handling):
    def test_a_timeout_names_its_length_and_its_setting(self):
        self.start(pools(default='job_timeout = "50ms";', still='stall_timeout = "50ms";'))
        for options, named in ([], "of 50ms (the pool's job_timeout)"), (["--timeout", "20ms"], "of 20ms (--timeout)"), \
                (["-p", "still"], "stall_timeout (50ms)"):
            self.assertIn(named, self.wpctl("run", *options, "sleep", 1000, code=124).stderr)

    def test_retry_says_which_job_it_left_out_and_why(self):
        self.start(pools(default='retry_delay = "1h";', parked="max_workers = 0;"))
        failed = self.submit("false")
        skipped, named = self.submit("--after", failed, "true"), self.submit("-p", "parked", "--unique", "u", "true")
        self.wpctl("cancel", named)
        self.submit("-p", "parked", "--unique", "u", "true")
        self.wpctl("wait", skipped, code=125)
        said = self.wpctl("retry", skipped, named).stdout.decode()
        self.assertIn(f"job {skipped}: it needs job {failed},", said)
        self.assertIn(f"job {named}: another job with its unique name", said)
        backing_off = self.submit("--label", "later", "--retries", 1, "false")
        until(lambda: self.job(backing_off)["state"] == "waiting")
        self.assertIn(f"job {backing_off}: it is waiting,", self.wpctl("retry", "--label", "later").stdout.decode())
        self.wpctl("run", "--label", "attached", "false", code=1)
        self.assertIn(b"started with `run`", self.wpctl("retry", "--label", "attached").stdout)

    def test_retry_counts_a_job_once_although_it_ends_meanwhile(self):
        self.start()
        job, client = self.submit("true"), self.connect()
        for _ in range(500):
            reply = client.call("Retry", ids=[job])
            self.assertEqual(reply["retried"] + reply["unfinished"], 1, reply)

    def test_there_is_no_advice_on_size_without_a_backlog(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("map", "--detach", "sleep", input=lines([0.05] * 10000))
        until(lambda: self.pool().get("advice") or self.pool()["counters"]["succeeded"] > 200)
        self.wpctl("cancel", "-p", "default")
        self.assertIsNone(self.pool().get("advice"))
