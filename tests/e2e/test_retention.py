"""clean, keep and keep_max."""

import contextlib
import shutil
import sqlite3

from handling import Handling, do, lines
from harness import pools, until


class Retention(Handling):
    def ids(self):
        return [job["id"] for job in self.jobs()]

    def rows_left(self):
        self.stop()
        with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as database:
            tables = "jobs", "outcomes", "items", "batches", "environments", "dependencies"
            return {"tables_with_rows": {table for table in tables if database.execute(f"SELECT * FROM {table}").fetchone()},
                    "output_counted": database.execute("SELECT sum(output) FROM users").fetchone()[0]}

    def test_clean_leaves_nothing_and_ids_never_come_back(self):
        self.start(pools(default='retry_delay = "1ms";', warm=self.puppet()))
        large = self.submit("--retries", 2, "--shell", "head -c 100000 /dev/zero; false")
        self.submit("--after", large, "true")
        self.wpctl("map", "echo", input=lines(range(50)))
        self.wpctl("map", "-p", "warm", input=lines(range(3000)))
        self.wpctl("map", "true", input=b"")
        self.wpctl("wait", "--idle")
        self.wpctl("retry", 2000)
        result = self.output(2001)
        self.wpctl("wait", "--idle")
        self.assertEqual(self.wpctl("clean", 7, 1999, 2000, 2002).stdout, b"deleted 4 jobs\n")
        self.assertEqual(self.output(2001), result)
        self.assertEqual(self.output(8), b"5\n")
        self.wpctl("show", 7, code=66)
        self.assertEqual(self.wpctl("clean", "--all").stdout, b"deleted 3048 jobs\n")
        self.assertEqual(list((self.home / "output").iterdir()), [])
        self.assertEqual(self.rows_left(), {"tables_with_rows": set(), "output_counted": 0})
        self.start()
        self.assertEqual(self.wpctl("map", "--json", "true", input=b"a\n").stdout[:10], b'{"id":3053')

    def test_clean_gives_storage_back(self):
        self.start('user_storage_max = "1M";')
        self.wpctl("map", "head", "-c", 2000000, input=b"/dev/zero\n", code=74)
        self.wpctl("clean", "--state", "succeeded")
        self.assertEqual(len(self.wpctl("map", "head", "-c", 900000, input=b"/dev/zero\n").stdout), 900000)

    def test_what_is_waited_for_is_kept(self):
        self.start(pools(default="keep = 0; max_workers = 3;"))
        self.wpctl("pause")
        gate = self.gate()
        awaited, needed, spare, slow = self.submit("false"), self.submit("true"), self.submit("true"), self.submit(*gate.command)
        dependent = self.submit("--after", f"{needed},{slow}", "true")
        client = self.connect()
        client.send("Wait", ids=[awaited, slow])
        self.wpctl("resume")
        until(lambda: self.call("Status")["pools"][0]["counters"]["succeeded"] == 2 and spare not in self.ids())
        self.assertEqual(self.ids(), [awaited, needed, slow, dependent])
        self.assertIn(b"2 kept", self.wpctl("clean", "--all").stdout)
        gate.open()
        self.assertEqual(client.receive()["parameters"]["counts"]["failed"], 1)
        client.close()
        until(lambda: self.pool()["counters"]["succeeded"] == 4 and not self.call("List")["jobs"])

    def test_a_dependency_that_failed_and_was_deleted_still_counts(self):
        self.start()
        failed = self.submit("false")
        skipped = self.submit("--after", failed, "true")
        self.wpctl("wait", "--idle")
        self.wpctl("clean", failed)
        self.assertIn(b"retried 0 jobs; 1 left out", self.wpctl("retry", skipped).stdout)

    def test_keep_max_spares_the_latest_and_the_failures(self):
        self.start(pools(default="keep_max = 3; max_workers = 1;", other=""))
        self.wpctl("run", "-p", "other", "true")
        self.wpctl("map", "test", "{}", "!=", 2, input=lines(range(10)), code=1)
        until(lambda: [job["id"] for job in self.call("List")["jobs"]] == [1, 4, 9, 10, 11])

    def test_keep_applies_to_jobs_from_before_a_restart(self):
        self.start()
        self.wpctl("run", "false", code=1)
        self.stop()
        self.start(pools(default='keep = "1s";'))
        self.wpctl("reload")  # which ends the minute's rest
        until(lambda: not self.call("List")["jobs"])

    def age_outcomes(self, days):
        with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as store, store:
            store.execute("UPDATE outcomes SET ended = ended - ? * 86400 * 1000000", [days])

    def test_by_default_only_payloads_that_succeeded_expire(self):
        self.start(pools(warm=self.puppet()))
        command, failed = self.submit("echo", "the only copy"), self.give(do("answer = {'error': 'no'}"), "-p", "warm")
        succeeded = self.give("1", "-p", "warm")
        self.wpctl("wait", "--idle")
        self.stop()
        self.age_outcomes(days=40)
        self.start()
        self.wpctl("reload")
        until(lambda: succeeded not in [job["id"] for job in self.call("List")["jobs"]])
        self.assertEqual(self.ids(), [command, failed])

    def test_a_job_that_ended_while_the_clock_was_ahead_keeps_no_later_one(self):
        self.start()
        early, delayed = self.submit("true"), self.submit("--delay", "1h", "true")
        self.wpctl("wait", early)
        self.stop()
        self.age_outcomes(days=-365)
        with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as store, store:
            store.execute("UPDATE jobs SET submitted = submitted + ?1, due = due + ?1", [365 * 86400 * 1000000])
        self.start(pools(default='keep = "100ms";'))
        self.wpctl("run", "true")
        self.wpctl("reload")
        until(lambda: [job["id"] for job in self.call("List")["jobs"]] == [early, delayed])
        self.assertRegex(self.job(delayed)["reason"], "due in (59m|1h)")

    def test_a_pool_that_leaves_the_file_loses_no_ended_job(self):
        self.start(pools(archive='keep = "never";'))
        kept = self.submit("-p", "archive", "echo", "kept")
        self.wpctl("wait", kept, self.submit("true"))
        self.stop()
        self.age_outcomes(days=40)
        self.start()
        self.reload(pools(archiv='keep = "never";', default='keep = "30d";'))
        until(lambda: len(self.call("List")["jobs"]) < 2)
        self.assertEqual(self.output(kept), b"kept\n")
        self.wpctl("clean", "-p", "archive")
        self.assertEqual(self.jobs(), [])

    def test_a_map_says_if_some_of_its_jobs_were_deleted(self):
        command = "map", "-k", "--key", "k", "echo"
        self.start()
        self.wpctl(*command, input=lines(range(4)))
        self.assertEqual(self.wpctl(*command, input=lines(range(1, 5)), code=65).stdout, b"")
        self.wpctl("clean", 2, 3)
        again = self.wpctl(*command, input=lines(range(4)), code=74)
        self.assertEqual(again.stdout, b"0\n3\n")
        self.assertIn("2 of its 4 jobs were deleted", again.stderr)

    def store_size(self):
        """From a copy, since much of it can be in the log and the daemon has it locked."""
        for name in "wpd.db", "wpd.db-wal":
            shutil.copy(self.home / name, self.dir / f"copy-of-{name}")
        with contextlib.closing(sqlite3.connect(self.dir / "copy-of-wpd.db")) as copy:
            return copy.execute("PRAGMA page_count").fetchone()[0]

    def test_the_store_stops_growing_behind_an_old_job_and_within_one_map(self):
        self.start(pools(default="keep_max = 5;", warm=self.puppet("keep_max = 1000; max_workers = 2;")))
        old, _ = self.blocked_job("-p", "warm")
        with open(self.dir / "out", "w") as out:
            flood = self.spawn("map", "-k", "-p", "warm", stdin=-1, stdout=out)
        sizes, sent = [], 0
        for _ in range(4):
            self.wpctl("map", "head", "-c", 50000, input=b"/dev/zero\n" * 20)
            flood.stdin.write(lines(f'"{n:0200}"' for n in range(sent, sent + 10000)))
            sent += 10000

            def has_shrunk():
                """One more job keeps the map going, as it tells the daemon what it has printed only then."""
                nonlocal sent
                flood.stdin.write(b"0\n")
                flood.stdin.flush()
                sent += 1
                until(lambda: self.pool("warm")["counters"]["succeeded"] == sent)
                return self.call("Wait", pool="warm", states=["succeeded"])["total"] <= 2000

            until(has_shrunk)
            until(lambda: len(list((self.home / "output").iterdir())) == 5)
            sizes.append(self.store_size())
        self.assertLess(sizes[-1], 1.5 * max(sizes[:2]))
        self.assertEqual(self.job(old)["state"], "running")
        self.finish(flood)
        self.assertEqual(len((self.dir / "out").read_text().splitlines()), sent)
