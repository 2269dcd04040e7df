"""What the store counts against each user, and how it deletes."""

import contextlib
import os
import sqlite3

import test_limits
from handling import Handling, do, lines
from harness import MIB, ROOT, pools, until


class Counts(Handling):
    def database(self):
        return contextlib.closing(sqlite3.connect(self.home / "wpd.db"))

    def counted(self):
        with self.database() as store:
            output, commands = store.execute("SELECT ifnull(sum(output), 0), ifnull(sum(commands), 0) FROM users").fetchone()
        return {"output": output, "commands": commands}

    def test_a_crash_cannot_leave_the_quota_full(self):
        self.start('user_storage_max = "2M";' + pools(default="max_workers = 2;"))
        large = self.submit("--shell", f"head -c 3M /dev/zero; touch printed; {self.gate().script}")
        self.wpctl("run", "--shell", "until [ -e printed ]; do sleep 0.01; done")
        self.wpctl("wait", self.submit("true"))
        self.power_cut()
        self.start()
        self.wpctl("wait", large, code=125)
        self.wpctl("clean", "--all")
        self.assertEqual(self.output(self.submit("echo", "hello")), b"hello\n")

    def fill_with_every_kind_of_row(self):
        self.start(pools(default="retry_delay = 0;", warm=self.puppet(), parked=self.puppet("max_workers = 0;")))
        self.wpctl("map", "--retries", 1, "--shell", "head -c {} /dev/zero; echo oops >&2; [ {} -gt 0 ]",
                   input=lines([0, 5, 40000]), code=1)
        self.wpctl("map", "-p", "warm", input=lines([*range(500), do("sys.exit('last words')"), do("answer = {'error': 'no'}")]), code=1)
        self.wpctl("map", "-p", "parked", "--detach", input=lines(range(300)))
        self.wpctl("cancel", "-p", "parked")
        self.wpctl("retry", 10)
        self.wpctl("wait", self.submit("--after", 10, "true"))
        self.wpctl("clean", 20, 21)
        self.crash()

    def clean_all(self):
        self.start()
        self.wpctl("clean", "--all")
        self.stop()

    def test_all_that_was_counted_is_given_back(self):
        self.fill_with_every_kind_of_row()
        counted = self.counted()
        self.assertGreater(counted["output"], 40000)
        self.assertGreater(counted["commands"], 3000)
        self.clean_all()
        self.assertEqual(self.counted(), {"output": 0, "commands": 0})

    def test_the_wrong_counts_of_an_earlier_version_are_mended(self):
        self.fill_with_every_kind_of_row()
        output = self.counted()["output"]
        with self.database() as store:
            store.executescript("""
                UPDATE users SET output = 123456789, commands = 7;
                ALTER TABLE batches DROP bytes; ALTER TABLE batches DROP digests_values;
                ALTER TABLE environments DROP uid; ALTER TABLE jobs DROP crashes;
                DROP TABLE discarded_files; DROP TABLE pins; DROP TABLE daemon;
                ALTER TABLE batches DROP group_name; ALTER TABLE batches DROP nonce;
                ALTER TABLE pools DROP throttled_until; DROP TABLE starts;
                DROP TABLE logs; DROP TABLE discarded_logs; DROP INDEX coalescing_batches;
                ALTER TABLE batches DROP coalesce_name; ALTER TABLE batches DROP was_delivered;
                ALTER TABLE batches DROP replace_text; ALTER TABLE batches DROP is_before_0_4;
                ALTER TABLE batches DROP bundled; ALTER TABLE batches DROP item_count;
                ALTER TABLE batches DROP max_running; DROP TABLE label_dependencies; DROP INDEX unsuccessful_jobs;
                DROP TABLE edits; DROP TABLE hooks; DROP TABLE owed_hooks; DROP INDEX edited_jobs; DROP INDEX failures; ALTER TABLE outcomes DROP holds;
                ALTER TABLE jobs DROP edit; ALTER TABLE jobs DROP paused; ALTER TABLE jobs DROP due_is_fixed;
                ALTER TABLE batches DROP on_end; ALTER TABLE batches DROP limits_of; ALTER TABLE batches DROP variables;
                ALTER TABLE batches DROP uids; ALTER TABLE batches DROP attempts_elsewhere; ALTER TABLE outcomes DROP refuses_retry;
                PRAGMA user_version = 5;""")
        self.start()
        self.stop()
        self.assertEqual(self.counted()["output"], output)
        self.clean_all()
        self.assertEqual(self.counted(), {"output": 0, "commands": 0})


class Shrinking(Handling):
    def size(self):
        return (self.home / "wpd.db").stat().st_size

    def add(self, megabytes, *options):
        self.wpctl("map", "--detach", *options, "true", input=(b"x" * 99999 + b"\n") * 10 * megabytes)

    def test_clean_gives_space_back_in_a_new_store_and_in_an_old_one(self):
        for old in False, True:
            if old:
                (self.home / "wpd.db").unlink()
                with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as store:
                    store.executescript((ROOT / "tests/e2e/stores/format-6.sql").read_text())
                    store.executescript(f"UPDATE batches SET uid = {os.getuid()}")
            self.start(pools(default="max_workers = 0;"))
            self.add(3, "--label", "gone")
            self.add(1, "--label", "kept")
            self.wpctl("cancel", "--label", "gone")
            self.stop()
            self.assertGreater(self.size(), 3.8 * MIB)
            self.start()
            self.wpctl("clean", "--label", "gone")
            self.assertLess(self.size(), 1.5 * MIB)
            self.assertTrue(self.wpctl("list", "--label", "kept", "--items").stdout == (b"x" * 99999 + b"\n") * 10)
            self.stop()

    def test_so_does_retention_when_most_has_expired(self):
        self.start(pools(default="max_workers = 0;"))
        self.add(18)
        self.wpctl("cancel", "-p", "default")
        self.stop()
        self.assertGreater(self.size(), 16 * MIB)
        self.start()
        self.reload(pools(default='max_workers = 0; keep = "1ms";'))
        until(lambda: self.size() < MIB)


class Deletion(test_limits.Faulty):
    def test_a_crash_leaves_a_job_whole_or_gone(self):
        self.start_faulty("")
        job = self.submit("head", "-c", 50000, "/dev/zero")
        self.wpctl("wait", job)
        (self.dir / "bad-disk").touch()
        self.wpctl("clean", job, code=70)
        (self.dir / "bad-disk").unlink()
        self.wpctl("run", "true")
        self.assertEqual(self.output(job), bytes(50000))

        flush = self.gate()
        self.spawn("clean", job)
        until(lambda: "the disk is slow" in self.attention())
        self.crash()
        flush.open()
        self.start()
        self.wpctl("log", job, code=66)
        until(lambda: not list((self.home / "output").iterdir()))
