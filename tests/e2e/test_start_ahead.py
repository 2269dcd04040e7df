"""Tiny commands, whose starts are stored while their workers are still busy."""

import collections
import random
import threading

from handling import lines
from harness import DaemonTest, pools, until


class StartAhead(DaemonTest):
    def queue(self, scripts):
        self.wpctl("map", "--detach", "--label", "l", "sh", "-c", input=lines(scripts))

    def test_no_job_stays_behind_one_that_turns_out_slow(self):
        self.start(pools(default="max_workers = 1;"))
        gate = self.gate()
        self.queue([":"] * 60 + [gate.script, ":", "wpctl run true"] + [":"] * 60 + ["wpctl wait 125"] + [":"] * 20)
        self.running(61)
        until(lambda: self.job(62)["state"] == "queued")
        self.assert_fields(self.job(62), attempts=0, started=None)
        self.wpctl("pause")
        gate.open()
        self.wpctl("wait", 61)
        self.assertEqual(self.job(62)["state"], "queued")
        self.wpctl("resume")
        self.wpctl("wait", "--label", "l")
        self.assertEqual({job["attempts"] for job in self.jobs()}, {1})

    def test_each_runs_once_and_keeps_its_output_through_crashes_restarts_and_cancels(self):
        self.start(pools(default="max_workers = 2;"))
        self.queue(["echo $WPD_JOB_ID >>ran; echo $WPD_JOB_ID"] * 900)
        while self.pool()["queued"] > 0:
            threading.Event().wait(random.uniform(0.02, 0.06))  # the random moment
            if random.random() < 0.5:
                self.crash()
                self.start()
            else:
                self.restart()
        self.wpctl("wait", "--label", "l")
        self.assertEqual(collections.Counter(self.pids_in("ran", 900)), collections.Counter(range(1, 901)))
        self.assertEqual(self.wpctl("log", "--label", "l").stdout, lines(range(1, 901)))

        self.queue(["echo $WPD_JOB_ID >>later"] * 5000)
        self.pids_in("later", 100)
        self.wpctl("cancel", "--label", "l")
        self.wpctl("wait", "--idle")
        later = self.pids_in("later", 100)
        self.assertEqual(len(later), len(set(later)))
        self.assertLessEqual({job["id"] for job in self.jobs("--state", "succeeded")[900:]}, set(later))
        self.assertEqual(self.jobs("--state", "failed,interrupted"), [])
