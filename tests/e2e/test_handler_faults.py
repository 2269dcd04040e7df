"""Handlers that crash, hang or break the protocol, and kills under load."""

import collections
import contextlib
import json
import os
import random
import signal
import sqlite3
import threading
import time

import deadmount
from handling import Handling, do, handler, lines
from harness import MIB, SANITIZED, Varlink, alive, pools, until


class Faults(Handling):
    def test_crashes_at_start_back_off_are_logged_once_and_charge_no_job(self):
        self.at_start("print(time.monotonic(), file=open('starts', 'a'), flush=True); sys.exit('no such model')")
        self.start_puppet("max_workers = 1;")
        job = self.give("1")
        until(lambda: (self.dir / "starts").exists() and len((self.dir / "starts").read_text().split()) >= 4)
        first, second, third, fourth = map(float, (self.dir / "starts").read_text().split()[:4])
        self.assertTrue(second - first >= 0.25 and third - second >= 0.5 and fourth - third >= 1)
        self.assertEqual(self.log.read_text().count("no such model"), 1)
        self.assertIn("no such model", self.attention())
        self.assert_fields(self.job(job), state="queued", attempts=0)
        self.at_start("")
        self.wpctl("wait", job)
        self.assertEqual(self.attention(), "")

    def test_one_that_is_missing_or_never_reads_charges_no_job(self):
        self.start(pools(default=handler(["no-such-handler"]), quitter=handler(["sh", "-c", "echo >&4; sleep 0.05"])))
        jobs = [self.give("1"), self.give("1", "-p", "quitter")]
        until(lambda: "command not found: no-such-handler" in self.attention() and "before it took a job" in self.attention())
        self.assertFalse({job["state"] for job in self.jobs(*jobs)} - {"queued", "running"})

    def test_a_payload_that_runs_at_a_halt_is_handled_again_after_a_crash(self):
        self.start_puppet("min_workers = 2; max_workers = 2;")
        self.handlers(2)
        gate = self.gate()
        jobs = [do(f"await_gate('{gate.file.name}')"), do("answer = {'error': 'no'}"), "0"]
        self.wpctl("map", "--halt", "--detach", input=lines(jobs))
        until(lambda: self.states() == ["running", "failed", "cancelled"])
        self.crash()
        gate.open()
        self.start()
        self.wpctl("wait", 1)

    def test_no_payload_is_written_ahead_of_a_halt(self):
        self.start_puppet("max_workers = 1; prefetch = 50;")
        self.wpctl("pause")
        self.wpctl("map", "--halt", "--detach", input=lines([0, do("answer = {'error': 'no'}"), *range(200)]))
        for _ in range(2):
            self.wpctl("resume")
            self.wpctl("wait", "--idle")
            self.assertEqual(set(self.seen()), {1, 2})
            self.wpctl("pause")
            self.wpctl("retry", "--label", "map-1")
            self.stop()
            self.start()

    def test_only_the_guilty_job_fails(self):
        self.start_puppet("max_workers = 2; prefetch = 8; kill_timeout = 0;")
        for code, reason in [("os.kill(os.getpid(), 9)", "its handler was killed by SIGKILL"),
                             ("os._exit(0)", "its handler exited with 0"),
                             ("job['id'] += 1000", "the wrong id"),
                             ("answers.write('Loading...\\n')", "cannot be read"),
                             ("answers.write(json.dumps({'id': job['id'], 'result': {}}, indent=1))", "cannot be read"),
                             ("answers.write(json.dumps({'id': job['id'], 'result': 1}))", "more follows"),
                             ("job['id'] += 1000; answer = {'result': float('nan')}", "NaN"),
                             ("answers.close(); time.sleep(1000)", "closed descriptor 4"),
                             ("while True: answers.write('x' * 65536)", "more than 16 MiB")]:
            with self.subTest(code):
                done = self.wpctl("map", "-k", input=lines([*range(20), do(code), *range(20, 40)]), code=1)
                self.assertEqual([json.loads(line)[1] for line in done.stdout.splitlines()], list(range(40)))
                self.assertIn(reason, done.stderr)
        self.assertEqual({job["attempts"] for job in self.jobs()}, {1})
        self.assertLess(self.memory(), 400 * MIB if SANITIZED else 100 * MIB)

    def test_a_hang_times_out_from_when_the_job_before_was_answered(self):
        self.start_puppet('max_workers = 1; prefetch = 4; kill_timeout = "50ms";')
        first, gate = self.blocked_job()
        quick = self.give("2", "--timeout", "1s")
        hung = self.give(do("import signal; signal.signal(15, signal.SIG_IGN); time.sleep(1000)"), "--timeout", "1s")
        last = self.give("4")
        until(lambda: self.pool()["workers"][0]["seconds"] > 1.2)
        gate.open()
        self.wpctl("wait", hung, code=124)
        self.wpctl("wait", first, quick, last)

    def test_a_stall_is_noticed_and_work_is_not_one(self):
        self.start_puppet('stall_timeout = "400ms";')
        self.ask(do("end = time.time() + 1.2\nwhile time.time() < end: time.sleep(0.01)"))
        self.assertIn("stall_timeout", self.wpctl("run", "--payload", do("time.sleep(1000)"), code=124).stderr)

    def test_its_last_lines_come_with_the_job_and_its_children_die(self):
        self.start_puppet()
        job = self.give(do("print(subprocess.Popen(['setsid', 'sleep', '1000'], close_fds=False).pid, file=open('pids', 'w'), flush=True); 1 / 0"))
        self.wpctl("wait", job, code=1)
        self.assertFalse(alive(self.pids_in("pids", 1)[0]))
        self.assertIn(b"ZeroDivisionError", self.wpctl("show", job).stdout)

    def test_one_beyond_sigkill_is_written_off(self):
        if not deadmount.is_possible():
            self.skipTest("mounting needs root and /dev/fuse")
        mount = deadmount.DeadMount(self.dir / "dead")
        self.addCleanup(mount.release)
        self.start_puppet('max_workers = 1; prefetch = 2; kill_timeout = "50ms";')
        stuck, behind = self.give(do("open('dead/file')"), "--timeout", "1s"), self.give("2")
        self.wpctl("wait", stuck, code=124)
        self.wpctl("wait", behind)
        self.assertEqual(self.worker_states(), ["idle", "leaked"])
        mount.release()
        self.handlers(1)

    def test_strays_of_a_handler_are_found_when_its_runner_died_too(self):
        self.start_puppet()
        runner, stray = self.ask(do("answer = {'result': [os.getppid(), subprocess.Popen(['sleep', '1000']).pid]}"))
        os.kill(runner, signal.SIGSTOP)
        self.crash()
        os.kill(runner, signal.SIGKILL)
        self.start()
        until(lambda: not alive(stray))


class Answers(Handling):
    def test_a_faulty_answer_costs_only_its_job(self):
        self.start_puppet("max_workers = 1; prefetch = 8;")
        handler = self.ask("0")[0]
        for place_of_id in "first", "last":
            for code, reason in [("answer = {'eror': 'boom', 'x': 1}", '"eror"'),
                                 ("answer = {'result': [float('nan'), {'id': 0}, '\"}']}", "NaN"),
                                 ("answer = {'result': json.loads('[' * 600 + ']' * 600)}", "more than 512 deep"),
                                 ("answer = {'result': 'x' * (16 << 20)}", "longer than 16 MiB"),
                                 ("answer = {'result': 'x' * (20 << 20)}", "more than 16 MiB")]:
                with self.subTest(code, id=place_of_id):
                    done = self.wpctl("map", "-k", input=lines([1, do(code), 2]), code=1)
                    self.assertEqual([json.loads(line) for line in done.stdout.splitlines()], [[handler, 1], [handler, 2]])
                    self.assertIn(reason, done.stderr)
            self.ask(do("json.dumps = lambda answer, dumps=json.dumps: dumps(dict(reversed(answer.items())))"))
        self.assertEqual(self.mapped([do("answer = {}"), do("answer = {'result': 1, 'took': 2}")]), [None, 1])

    def test_a_long_error_keeps_both_ends_and_is_printed_as_lines(self):
        self.start_puppet()
        frames = "".join(f"  File \"a.py\", line {number}, in {'f' * 80}\n" for number in range(80))
        payload = do(f"answer = {{'error': {'Traceback:' + chr(10) + frames + 'ValueError: ' + chr(27) + chr(10)!r}}}")
        whole = r"(?s)Traceback:\n +File \"a.py\", line 0,.*f\n +\[\.\.\. \d+ bytes left out \.\.\.\]\n +File.*line 79, in f+\n +ValueError: \\x1b\n"
        self.assertRegex(self.wpctl("run", "--payload", payload, code=1).stderr, whole)
        self.assertRegex(self.wpctl("show", 1).stdout.decode(), whole)
        self.assertRegex(self.wpctl("wait", 1, code=1).stderr, whole)
        self.assertRegex(self.wpctl("log", 1).stderr, whole)
        summary = self.wpctl("map", input=lines([payload] * 3), code=1).stderr
        self.assertRegex(summary, whole)
        self.assertEqual(summary.count("failed: ValueError: \\x1b\n"), 2)


class Kills(Handling):
    def submit_until(self, over, acknowledged):
        """Notes each job that was acknowledged by its payload, which no other has."""
        for round in iter(lambda: over.is_set() or time.monotonic_ns(), True):
            with contextlib.suppress(OSError), contextlib.closing(Varlink(self.socket)) as client:
                client.call("Submit", payload=f"{round}")
                acknowledged.append(f"{round}")
                client.call("OpenBatch")
                payloads = [f"{round}.{n}" for n in range(150)]
                client.call("AddItems", payloads=payloads, last=True)
                acknowledged += payloads
            over.wait(0.01)

    def test_a_hundred_kills_leave_each_job_exactly_one_outcome(self):
        self.start_puppet("min_workers = 2; max_workers = 2;")
        over, acknowledged, chance = threading.Event(), [], random.Random()
        submitter = threading.Thread(target=self.submit_until, args=(over, acknowledged))
        submitter.start()
        self.addCleanup(submitter.join)
        self.addCleanup(over.set)
        handlers_killed = 0
        for _ in range(100):
            pid = until(lambda: next((worker["pid"] for worker in self.pool()["workers"] if worker["state"] == "busy"), None))
            over.wait(chance.random() / 100)
            if chance.random() < 0.5:
                self.crash()
                self.start()
            else:
                handlers_killed += 1
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                until(lambda: not alive(pid))
        over.set()
        submitter.join()
        self.wpctl("wait", "--idle")
        jobs = self.jobs()
        stored = collections.Counter(job["payload"] for job in jobs)
        self.assertTrue(acknowledged and all(stored[payload] == 1 for payload in acknowledged))
        # A payload that happens to be with a handler at three kills of the daemon cannot be told from their cause.
        given_up = [job for job in jobs if job["state"] == "interrupted"]
        self.assertTrue(all(job["deliveries"] >= 3 for job in given_up) and len(given_up) <= (100 - handlers_killed) // 3, given_up)
        failed = [job for job in jobs if job["state"] not in ("succeeded", "interrupted")]
        self.assertLessEqual(len(failed), handlers_killed)
        self.assertEqual({job["reason"] for job in failed} - {"its handler was killed by SIGKILL"}, set())
        self.assertTrue(all(job["result"][1] == job["payload"] for job in jobs if job["state"] == "succeeded"))
        self.stop()
        with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as database:
            outcomes = [job for last, size in database.execute("SELECT job, size FROM outcomes") for job in range(last - size + 1, last + 1)]
        self.assertTrue(sorted(outcomes) == [job["id"] for job in jobs])
