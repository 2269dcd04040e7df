"""Clients that ride out a restart of the daemon."""

import json
import random
import signal
import threading

from handling import Handling, lines
from harness import pools, until


class Restarts(Handling):
    def has_client(self, process):
        return until(lambda: "unix_stream" in open(f"/proc/{process.pid}/wchan").read() or "poll" in open(f"/proc/{process.pid}/wchan").read())

    def test_wait_means_the_same_jobs_afterwards(self):
        self.start(pools(default="max_workers = 1;"))
        cut_off = self.submit("sleep", 1000)
        self.running(cut_off)
        queued = self.submit("--label", "l", "true")
        client = self.connect()
        client.send("Wait", more=True, states=["running"])
        self.assertEqual(client.receive()["parameters"], {"ids": [[cut_off, cut_off]]})
        waits = [self.spawn("wait", *words) for words in ([queued], ["--label", "l"], ["--idle"], [cut_off])]
        for wait in waits:
            self.has_client(wait)
        self.power_cut()
        self.start()
        for wait, code in zip(waits, (0, 0, 0, 125)):
            self.finish(wait, code)

    def map_with_one_item(self, *words):
        client = self.spawn("map", "--label", "l", *words, stdin=-1)
        client.stdin.write(b"1000\n")
        client.stdin.flush()
        until(lambda: self.jobs("--label", "l"))
        return client

    def test_a_dependency_that_failed_and_was_deleted_still_counts(self):
        self.start()
        failed = self.submit("false")
        client = self.map_with_one_item("--after", failed, "echo")
        until(lambda: self.states("--label", "l") == ["skipped"])
        self.wpctl("clean", failed)
        self.stop()
        self.start()
        self.assertEqual(self.finish(client, 1, b"2\n").stdout, b"")

    def test_a_map_that_is_cancelled_before_it_is_back_takes_no_more(self):
        self.start(pools(default="max_workers = 0;"))
        client = self.map_with_one_item("sleep")
        client.send_signal(signal.SIGSTOP)
        self.stop()
        self.start()
        self.wpctl("cancel", "--label", "l")
        client.send_signal(signal.SIGCONT)
        self.finish(client, 1, b"2\n")
        self.assertEqual(self.states(), ["cancelled"])

    def test_a_crash_halts_a_map_that_halts(self):
        self.start(pools(default="max_workers = 1;"))
        client = self.spawn("map", "--halt", "sleep", stdin=-1)
        client.stdin.write(b"1000\n0\n0\n")
        client.stdin.flush()
        until(lambda: self.states() == ["running", "queued", "queued"])
        self.power_cut()
        self.start()
        self.finish(client, 1)
        self.assertEqual(self.states(), ["interrupted", "cancelled", "cancelled"])

    def test_a_halt_that_a_crash_cuts_short_is_completed(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("pause")
        self.wpctl("map", "--halt", "--detach", "env", input=b"false\n" + b"true\n" * 200000)
        self.wpctl("resume")
        self.wpctl("wait", 1, code=1)
        self.crash()
        self.start()
        self.wpctl("wait", 200001, code=125)
        self.assertIn("halted", self.job(200001)["reason"])
        self.assertEqual(self.jobs("--state", "succeeded"), [])

    def test_one_that_does_not_come_back_is_given_up(self):
        self.start(pools(default="max_workers = 0;"))
        wait = self.spawn("wait", self.submit("true"), env={**self.env, "WPD_RECONNECT": "1200ms"})
        self.has_client(wait)
        self.stop()
        self.assertRegex(self.finish(wait, 69).stderr, "waiting for it to come back\n.*went away")

    def test_log_follows_on_into_the_next_attempt(self):
        self.start(pools(default='retry_delay = "1ms";'))
        follow = self.spawn("log", "-f", self.submit("--retries", 1, "--shell", "echo $WPD_ATTEMPT; [ $WPD_ATTEMPT = 2 ] || sleep 1000"))
        self.assertEqual(follow.stdout.raw.read(2), b"1\n")
        self.power_cut()
        self.start()
        self.assertEqual(self.finish(follow).stdout, b"2\n")

    def map_through_restarts(self, words, count, restarts):
        """The input comes a piece between each two, so that they meet the feeder at work and at rest."""
        with open(self.dir / "out", "w") as out:
            run = self.spawn("map", *words, stdin=-1, stdout=out)
        chance, piece = random.Random(), count // restarts
        for first in range(0, count, piece):
            run.stdin.write(lines(range(first, first + piece)))
            run.stdin.flush()
            until(lambda: self.jobs("--state", "succeeded", "--label", "map-1") if first == 0 else True)
            threading.Event().wait(chance.random() * 0.15)
            (self.crash if chance.random() < 0.7 else self.stop)()
            self.start()
        self.finish(run)
        self.assertEqual(self.call("Wait", label="map-1")["total"], count)
        return (self.dir / "out").read_text().splitlines()

    def test_a_map_of_payloads_loses_and_repeats_no_line(self):
        # Kills in quick succession can make any payload look like their cause, and so cost it an attempt.
        self.start_puppet('queue_size = 1500; retries = 100; retry_delay = "1ms";')
        self.assertTrue([json.loads(line)[1] for line in self.map_through_restarts(["-k"], 40000, 20)] == list(range(40000)))

    def test_a_map_of_commands_does_not_either(self):
        self.start(pools(default='retries = 100; retry_delay = "1ms";'))
        self.assertEqual(sorted(map(int, self.map_through_restarts(["echo"], 600, 10))), list(range(600)))
