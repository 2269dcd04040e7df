"""Backups under a mixed load, and backups and shrinking on full disks."""

import collections
import contextlib
import json
import random
import sqlite3
import time

import ledger
import test_backup
import test_disk
from harness import MIB, pools, until


class UnderLoad(ledger.Loaded, test_backup.Copying):
    def test_each_opens_whole(self):
        chance, book, backups = random.Random(ledger.SEED), self.dir / "ledger", {}
        self.start(ledger.config(ledger.HERE, book, self.dir / "locks"))
        clients = [self.start_load(book) for _ in range(4)]
        until(lambda: book.exists() and "outcome" in book.read_text())
        for number in range(10):
            time.sleep(chance.uniform(0, 0.5))  # the random moment
            copy = self.dir / f"backup-{number}"
            backups[copy] = [line.split() for line in book.read_text().split("\n")[:-1]]
            self.assertEqual(json.loads(self.wpctl("backup", "--json", copy).stdout)["missing"], 0)
        for client in clients:
            self.stop_load(client)
        self.wpctl("wait", "--idle")
        self.assertEqual(set(self.states()), {"succeeded"})
        for copy, noted in backups.items():
            with contextlib.closing(sqlite3.connect(copy / "wpd.db")) as store:
                self.assertEqual(store.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            with self.opened(copy):
                self.check(noted)

    def check(self, noted):
        """`noted` is what the ledger had before the backup was asked for."""
        jobs, output = {job["id"]: job for job in self.jobs()}, collections.defaultdict(str)
        for piece in map(json.loads, self.wpctl("log", "--json", "--state", "succeeded,interrupted").stdout.splitlines()):
            output[piece["id"]] += json.dumps(piece["result"]) + "\n" if "result" in piece else piece.get("stdout", "")
        self.assertEqual([words for kind, *words in noted if kind == "ack" and int(words[0]) not in jobs], [])
        self.assertEqual({jobs[int(words[0])]["state"] for kind, *words in noted if kind == "outcome"}, {"succeeded"})
        for id, job in jobs.items():
            self.assertNotEqual(job["state"], "running")
            if job["state"] == "succeeded":
                self.assertTrue(output[id] == ledger.output_of(job), id)
            elif job["state"] == "interrupted":
                self.assertTrue(ledger.output_of(job).startswith(output[id]), id)
        self.assert_columns(self.call("Status")["pools"], paused=[True] * 5)


class OnFullDisks(test_disk.SmallDisk, test_backup.Copying):
    def add(self, megabytes, *options, **expected):
        return self.wpctl("map", "--detach", *options, "true", input=(b"x" * 9999 + b"\n") * 100 * megabytes, **expected)

    def test_the_target_fills(self):
        (self.disk / "filler").write_bytes(bytes(46 * MIB))
        target, self.home = self.home / "copy", self.dir / "elsewhere"
        self.home.mkdir()
        self.socket, self.config = self.home / "wpd.sock", self.home / "wpd.conf"
        self.env["WPD_SOCKET"] = str(self.socket)
        self.start()
        self.wpctl("wait", self.submit("head", "-c", "5M", "/dev/zero"))
        self.assertIn("No space left", self.wpctl("backup", target, code=74).stderr)
        self.assertFalse((self.disk / "copy").exists())
        (self.disk / "filler").unlink()
        self.wpctl("backup", target)

    def test_it_leaves_room_on_the_stores_own_disk(self):
        self.start()
        self.wpctl("wait", self.submit("head", "-c", "21M", "/dev/zero"))
        self.assertIn("No space left", self.wpctl("backup", self.home / "copy", code=74).stderr)
        self.assertNotIn("the disk is full", self.log.read_text())

    def test_a_stuck_backup_gives_way_when_the_stores_disk_fills(self):
        self.start_faulty(pools(default="max_workers = 0;"))
        client, gate = self.stuck_backup("copy")
        self.add(20)
        self.add(5)
        gate.open()
        self.assertIn("own disk is too full", self.finish(client, 74).stderr)
        self.assertFalse((self.dir / "copy").exists())

    def test_clean_shrinks_the_store(self):
        self.start(pools(default="max_workers = 0;"))
        self.add(10, "--label", "gone")
        self.add(5, "--label", "kept")
        self.wpctl("cancel", "--label", "gone")
        self.stop()  # so that the database need not grow first, by what is in its log
        self.start()
        self.fill()
        self.wpctl("clean", "--label", "gone")
        self.assertLess((self.disk / "wpd.db").stat().st_size, 7 * MIB)
        self.crash()
        self.start()
        self.assertTrue(self.wpctl("list", "--all", "--items").stdout == (b"x" * 9999 + b"\n") * 500)
