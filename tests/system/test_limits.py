"""Each limit bites, in a guest with all of cgroup v2."""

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


class Guest(unittest.TestCase):
    @unittest.skipUnless(shutil.which("qemu-system-x86_64"), "it needs qemu; see `make deps-vm`")
    def test_each_limit_bites_and_the_neighbours_go_on(self):
        tree = trees.tree_with_package("bookworm")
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
            "litter": {"state": "succeeded", "reason": None},
            "after-litter": {"state": "succeeded", "reason": None},
            "ten-tasks": {"state": "succeeded", "reason": None},
            "bomb": {"state": "failed", "reason": "killed at tasks_max (10 processes and threads)"},
            "spinner": {"state": "timed_out", "reason": "it ran for longer than its timeout"},
            "pair": {"state": "succeeded", "reason": None},
            "before": {"state": "succeeded", "reason": None},
            "greedy": {"state": "failed", "reason": "its handler was ended (killed at memory_max (50.0 MiB))"},
            "after": {"state": "succeeded", "reason": None},
            "past-the-services-memory": {"state": "failed", "reason": "killed, as the machine or the service ran out of memory"},
            "past-the-services-tasks": {"state": "failed", "reason": "exited with 3"},
        }, out)
        self.assertTrue(0.1 < jobs["spinner"]["cpu_seconds"] < 1, jobs["spinner"])
        self.assertGreater(jobs["pair"]["peak_memory"], 120 << 20)
        self.assertRegex(out, r"(MainPID=\d+)\n(.|\n)*\n0\n\1\n")
        self.assertRegex(out, r"the disk is full(.|\n)*\nover quota: 74\nwithin quota: 1 again\n")
