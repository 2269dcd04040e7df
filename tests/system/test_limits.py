"""Each limit bites, after a restart too, in a guest with all of cgroup v2."""

import json
import pathlib
import re
import shutil
import tempfile
import unittest

import guest
import trees

UNIT = """[Unit]
After=multi-user.target
[Service]
Type=oneshot
ExecStart=/bin/sh /srv/wpd/tests/system/guest.sh
ExecStopPost=systemctl --force poweroff
StandardOutput=file:/dev/ttyS1
"""


class Guest:
    suite = None

    @unittest.skipUnless(shutil.which("qemu-system-x86_64"), "it needs qemu; see `make deps-vm`")
    def test_each_limit_bites_and_the_neighbours_go_on(self):
        tree = trees.tree_with_package(self.suite)
        trees.install(tree, "e2fsprogs quota")
        (tree / "etc/systemd/system/guest.service").write_text(UNIT)
        with tempfile.TemporaryDirectory(dir=trees.WORK) as scratch:
            guest.make_disk(tree, f"{scratch}/disk")
            trees.run("timeout", 600, *guest.command(tree, f"{scratch}/disk", f"{scratch}/out", "systemd.wants=guest.service"))
            out = pathlib.Path(scratch, "out").read_text()

        jobs = {job["label"]: job for job in map(json.loads, re.findall(r"^\{.*", out, re.M))}
        self.assertEqual({label: {"state": job["state"], "reason": job["reason"]} for label, job in jobs.items()}, {
            "neighbour": {"state": "running", "reason": None},
            "hog": {"state": "failed", "reason": "killed at memory_max (50.0 MiB)"},
            "long-command": {"state": "failed", "reason": "killed at memory_max (1.0 MiB)"},
            "litter": {"state": "succeeded", "reason": None},
            "after-litter": {"state": "succeeded", "reason": None},
            "ten-tasks": {"state": "succeeded", "reason": None},
            "bomb": {"state": "failed", "reason": "killed at tasks_max (10 processes and threads)"},
            "spinner": {"state": "timed_out", "reason": "it ran for longer than its timeout of 3s (the pool's job_timeout)"},
            "pair": {"state": "succeeded", "reason": None},
            "before": {"state": "succeeded", "reason": None},
            "greedy": {"state": "failed", "reason": "its handler was killed at memory_max (50.0 MiB)"},
            "after": {"state": "succeeded", "reason": None},
            "past-the-services-memory": {"state": "failed", "reason": "killed, as the machine or the service ran out of memory"},
            "kept-hog": {"state": "failed", "reason": "killed at memory_max (50.0 MiB)"},
            "kept-bomb": {"state": "failed", "reason": "killed at tasks_max (10 processes and threads)"},
            "kept-reader": {"state": "succeeded", "reason": None},
            "hog-afterwards": {"state": "failed", "reason": "killed at memory_max (50.0 MiB)"},
            "past-the-services-tasks": {"state": "failed", "reason": "exited with 3"},
        }, out)
        self.assertTrue(0.1 < jobs["spinner"]["cpu_seconds"] < 1, jobs["spinner"])
        self.assertGreater(jobs["pair"]["peak_memory"], 120 << 20)
        self.assertRegex(out, r"(MainPID=\d+)\n(.|\n)*\n0\n\1\n")
        self.assertIn("\nWatchdog timeout\n", out)
        self.assertIn("\nkept: 52428800 50000 100000\n", out)
        self.assertIn("left after a stop: 0 success\nstill running: 1\nleft after a failed start: 0 success\n", out)
        self.assertRegex(out, r"the disk is full(.|\n)*\nover quota: 74\nwithin quota: 1 again\n")

        def pool_after(words):
            self.assertIn(words, out)
            return json.loads(re.search(words + "(.*)", out)[1])["pools"][0]

        for limit in "machine", "service":
            pool = pool_after(f"no kill in the {limit}: ")
            self.assertEqual(pool["counters"]["succeeded"], 48, pool)
            self.assertIn(f"held back by the {limit}\n", out, pool)
            self.assertIn(pool["peak_workers"], range(4, 10), pool)
        pool = pool_after("under a quota: ")
        self.assertEqual(pool["max_workers"], 2, pool)
        self.assertIn("the CPUs that it may use are busy", pool["sizing"])
        self.assertIn("\nafter pause: 1\nafter resume: 0\n", out)
        self.assertRegex(out, r'a day early: .*"state": ?"waiting".*\na day later: on time\n')


class GuestBookworm(Guest, unittest.TestCase):
    suite = "bookworm"


class GuestTrixie(Guest, unittest.TestCase):
    suite = "trixie"
