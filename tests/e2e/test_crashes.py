"""kill -9, and a store that cannot be written."""

import collections
import contextlib
import os
import random
import resource
import signal
import socket
import sqlite3
import threading
import time

from harness import ROOT, WPD, DaemonTest, Varlink, alive, pools, until


class Crashes(DaemonTest):
    def test_two_running_and_twenty_queued(self):
        self.start(pools(default="max_workers = 2;"))
        stubborn = "trap '' TERM; echo before; env -i setsid sleep 1000 & echo $$ $! >>pids; wait"
        running = [self.submit("--shell", stubborn) for _ in range(2)]
        pids = self.pids_in("pids", 2)
        queued = [self.submit("--shell", "echo $WPD_JOB_ID >>ran") for _ in range(20)]
        until(lambda: self.wpctl("log", *running).stdout == b"before\n" * 2)
        self.power_cut()
        self.start()
        self.wpctl("wait", *queued)
        self.assertEqual(sorted(self.pids_in("ran", 20)), queued)
        self.assertEqual(self.states(*running), ["interrupted"] * 2)
        self.assertEqual(self.pids_in("pids", 2), pids)
        self.assertEqual(self.wpctl("log", *running).stdout, b"before\n" * 2)
        self.assertIn("2 jobs were interrupted", self.wpctl("status").stdout.decode())
        self.assertEqual(self.submit("true"), 23)

    def test_strays_are_found_when_the_runner_died_too(self):
        self.start()
        self.submit("--shell", "setsid sleep 1000 & echo $PPID $! >pids; wait")
        runner, stray = self.pids_in("pids", 1)
        os.kill(runner, signal.SIGSTOP)
        self.crash()
        os.kill(runner, signal.SIGKILL)
        self.assertTrue(alive(stray))
        self.start()
        until(lambda: not alive(stray))

    def test_a_second_daemon_refuses_and_harms_nothing(self):
        self.start()
        self.crash()
        self.assertTrue(self.socket.exists())
        self.assertIn("no daemon", self.wpctl("status", code=69).stderr)
        self.start()
        gate = self.gate()
        job = self.submit(*gate.command)
        self.running(job)
        self.assertIn("already running", self.wpctl("--dir", self.home, program=WPD, code=69).stderr)
        gate.open()
        self.wpctl("wait", job)

    def test_a_submission_whose_fate_is_unknown_says_so(self):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.socket))
            listener.listen()
            submit = self.spawn("submit", "true")
            with listener.accept()[0] as connection:
                while not connection.recv(1 << 16).endswith(b"\0"):
                    pass
        self.assertIn("not known", self.finish(submit, 70).stderr)

    def load(self, acknowledged, reported):
        """Submits, singly and in batches, until the daemon dies."""
        job = dict(argv=["echo $WPD_JOB_ID >>ledger; echo out $WPD_JOB_ID; :"], shell=True, directory=str(self.dir))
        with contextlib.suppress(OSError), contextlib.closing(Varlink(self.socket)) as client:
            while True:
                acknowledged["ids"].append(client.call("Submit", **job)["id"])
                client.call("OpenBatch", **job)
                acknowledged["labels"].append(client.call("AddItems", items=list("abcde"), last=True)["label"])
                [ended] = client.call("Wait", ids=acknowledged["ids"][-1:])["jobs"]
                reported[ended["id"]] = ended["state"]

    def test_a_hundred_kills_under_load_lose_nothing_and_start_nothing_twice(self):
        kills, workers, seed = 100, 4, random.randrange(1 << 32)
        chance, acknowledged, reported = random.Random(seed), {"ids": [], "labels": []}, {}
        for _ in range(kills):
            self.start(pools(default=f"max_workers = {workers};"))
            clients = [threading.Thread(target=self.load, args=(acknowledged, reported)) for _ in range(2)]
            for client in clients:
                client.start()
            time.sleep(chance.uniform(0, 0.08))  # the random moment
            self.crash()
            for client in clients:
                client.join()
        self.start()
        self.wpctl("wait", "--idle")

        jobs = {job["id"]: job for job in self.jobs()}
        starts = collections.Counter(self.pids_in("ledger", 1))
        sizes = collections.Counter(job["label"] for job in jobs.values())
        succeeded = [id for id, job in jobs.items() if job["state"] == "succeeded"]
        with self.subTest(seed=seed):
            self.assertGreater(len(acknowledged["ids"]), 10)
            self.assertEqual(len(set(acknowledged["ids"])), len(acknowledged["ids"]))
            self.assertLessEqual(set(acknowledged["ids"]) | set(starts), set(jobs))
            self.assertEqual({sizes[label] for label in acknowledged["labels"]}, {5})
            self.assertEqual(set(starts.values()), {1})
            self.assertLessEqual(set(succeeded), set(starts))
            self.assertEqual(len(succeeded), len(jobs))
            self.assertEqual({id: jobs[id]["state"] for id in reported}, reported)
            self.assertEqual(self.wpctl("log", "--state", "succeeded").stdout.decode(),
                             "".join(f"out {id}\n" for id in succeeded))


class Stores(DaemonTest):
    def limit_files_to(self, size):
        resource.prlimit(self.daemon.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def test_a_job_that_cannot_be_stored_never_runs_and_work_resumes_unaided(self):
        self.start(pools(default="min_workers = 2; max_workers = 2;"))
        gate = self.gate()
        accepted = self.submit(*gate.command)
        self.running(accepted)
        self.limit_files_to(4096)
        self.assertIn("will not run", self.wpctl("submit", "touch", "ran", code=74).stderr)
        self.wpctl("map", "touch", input=b"ran\n", code=74)
        gate.open()
        until(lambda: self.pool()["running"] == 0)
        self.assertIn("cannot be written", self.attention())
        self.assertEqual(self.states(), ["running"])
        self.limit_files_to(resource.RLIM_INFINITY)
        self.wpctl("wait", accepted)
        self.wpctl("run", "true")
        self.crash()
        self.start()
        self.assertEqual(self.states(), ["succeeded"] * 2)
        self.assertFalse((self.dir / "ran").exists())

    def test_the_daemon_stops_while_the_store_cannot_be_written(self):
        self.start(pools(default="max_workers = 1;"))
        gate = self.gate()
        self.running(self.submit(*gate.command))
        waiting = self.submit("true")
        self.limit_files_to(4096)
        gate.open()
        until(lambda: "cannot be written" in self.attention())
        self.daemon.terminate()
        self.assertEqual(self.daemon.wait(), 74)
        self.start()
        self.wpctl("wait", waiting)

    def test_a_store_of_each_format_opens_whole(self):
        dumps = sorted((ROOT / "tests/e2e/stores").glob("*.sql"))
        self.assertTrue(dumps)
        for dump in dumps:
            (self.home / "wpd.db").unlink(missing_ok=True)
            with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as database:
                database.executescript(dump.read_text())
                with database:
                    database.execute("UPDATE batches SET uid = ?, gid = ?", (os.getuid(), os.getgid()))
            self.start(pools(default="max_workers = 1;"))
            self.assertEqual(self.states(), ["succeeded", "succeeded", "failed", "queued"])
            self.assertEqual(self.pool()["offset"], -1)
            self.assertEqual(self.wpctl("log", "--label", "map-1").stdout, b"a\nb\n")
            self.assertEqual(self.wpctl("log", "-f", 3, code=3).stderr, "oops\n")
            self.wpctl("add")
            self.assertEqual(self.output(4), b"yes\n")
            self.assertEqual(self.submit("true"), 5)
            self.stop()

    def test_a_newer_or_foreign_store_is_refused_and_left_alone(self):
        self.start()
        self.stop()
        store = self.home / "wpd.db"
        with contextlib.closing(sqlite3.connect(store)) as database:
            self.assertGreater(database.execute("PRAGMA user_version").fetchone()[0], 0)
            database.execute("PRAGMA user_version = 1000")
        for content, advice in (store.read_bytes(), "newer wpd"), (b"not a database" * 100, "move it away"):
            store.write_bytes(content)
            self.assertIn(advice, self.wpctl("--dir", self.home, program=WPD, code=74).stderr)
            self.assertTrue(store.read_bytes() == content)

    def test_the_store_is_private(self):
        self.start(umask=0)
        self.wpctl("wait", self.submit("head", "-c", 100000, "/dev/zero"))
        self.assertEqual([path.name for path in self.home.rglob("*") if path.stat().st_mode & 0o077 and not path.is_socket()], [])
