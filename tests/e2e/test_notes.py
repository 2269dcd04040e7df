"""What a handler tells of its jobs besides their answers, and jobs that coalesce until they start."""

import contextlib
import json
import shutil
import sqlite3

from handling import Handling, do, handler, lines
from harness import ROOT, pools, until


class Notes(Handling):
    def await_log(self, job, text, *options):
        until(lambda: self.wpctl("log", *options, job).stderr.startswith(text), f"the log of job {job}")

    def stored(self):
        """The bytes of logs in the store, and of output in its accounts."""
        with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as store:
            return store.execute("SELECT total(length(text)), (SELECT total(output) FROM users) FROM logs").fetchone()

    def test_a_log_and_progress_show_while_the_job_runs_and_each_attempt_keeps_its_log(self):
        self.start_puppet('retry_delay = "1ms";')
        gate = self.gate()
        job = self.give(do(f"""note(log=f"try {{job['attempt']}} \\x1b[2J é"); note(progress=0.29); note(message='page\\x1b 2')
note(id=99, log='stray'); await_gate('{gate.file.name}'); note(log={{'a': 1}}, progress='x')
answer = {{'error': 'no'}} if job['attempt'] == 1 else {{'result': 7, 'log': 'ignored'}}"""), "--retries", 1)
        until(lambda: self.job(job).get("message"))
        self.assert_fields(self.job(job), progress=0.29, message="page\x1b 2")
        for command in ["show", job], ["list"], ["top"]:
            self.assertIn(rb"29% page\x1b 2", self.wpctl(*command).stdout)
        follower = self.spawn("log", "-f", job, bufsize=0)
        first, second = (f'try {attempt} \x1b[2J é\n{{"a": 1}}\n' for attempt in (1, 2))
        self.assertEqual(follower.stderr.readline().decode(), first.splitlines(True)[0])
        gate.open()
        followed = self.finish(follower)
        self.assertEqual(followed.stdout, b"7\n")
        self.assertRegex(followed.stderr, r'^\{"a": 1\}\n.*attempt 1 of job 1 failed: no.*\ntry 2 .*\n\{"a": 1\}\n$')
        self.assertEqual((self.wpctl("log", "--attempt", 1, job).stderr, self.wpctl("log", job).stderr), (first, second))
        self.assertNotIn("progress", self.job(job))
        terminal = self.terminal()
        self.wpctl("log", job, stderr=terminal.device)
        self.assertEqual(terminal.read(), second.replace("\x1b", r"\x1b"))

    def test_a_log_outlasts_a_death_a_timeout_a_cancel_and_a_crash_and_is_in_a_backup(self):
        self.at_start("import signal; signal.pthread_sigmask(signal.SIG_BLOCK, {15})")
        self.start_puppet("max_workers = 1;")
        died = self.wpctl("run", "--payload", do("note(log='last words'); os._exit(3)"), code=1).stderr
        self.assertRegex(died, "^last words\n.*exited with 3")
        hang = do("note(log='began'); signal.sigwait({15}); note(log='stopped'); os._exit(0)")
        self.assertIn("timed_out", self.wpctl("run", "--timeout", "50ms", "--payload", hang, code=124).stderr)
        self.assertRegex(self.wpctl("log", 2).stderr, "^began\nstopped\nwpctl: job 2 .*timed_out")
        job = self.give(hang)
        self.await_log(job, "began\n")
        self.crash()
        self.start()
        until(lambda: self.wpctl("log", job).stderr.count("began") == 2)
        self.wpctl("cancel", job)
        self.wpctl("wait", job, code=125)
        self.wpctl("backup", self.dir / "copy")
        self.stop()
        shutil.rmtree(self.home)
        (self.dir / "copy").rename(self.home)
        self.start()
        self.assertRegex(self.wpctl("log", job).stderr, "^began\nbegan\nstopped\nwpctl: job 3 .*cancelled")

    def test_run_prints_the_log_as_it_comes_and_repeats_nothing_after_a_restart(self):
        self.start_puppet("max_workers = 1;")
        gate = self.gate()
        run = self.spawn("run", "--payload", do(f"""note(log=f"attempt {{job['attempt']}}"); await_gate('{gate.file.name}')
answer = {{'retry_after': 0}} if job['attempt'] == 1 else {{'result': 1}}"""), bufsize=0)
        self.assertEqual(run.stderr.readline(), b"attempt 1\n")
        self.wpctl("pause")
        gate.open()
        self.assertIn(b"put it off", run.stderr.readline())
        self.restart()
        self.wpctl("resume")
        done = self.finish(run)
        self.assertEqual((done.stdout, [line for line in done.stderr.splitlines() if "daemon" not in line]), (b"1\n", ["attempt 2"]))

    def test_concurrent_jobs_keep_their_own_logs_of_any_size_until_clean(self):
        shutil.copy(ROOT / "tests/e2e/async_puppet.py", self.dir)
        self.start(pools(default=handler(["python3", "-IS", "async_puppet.py"]) + f'directory = "{self.dir}"; concurrency = 500;'))
        chatty = do("""for word in 'ab': write({'id': job['id'], 'log': f"{word}{job['id']}"}); await asyncio.sleep(0)
answer = {'result': 0}""")
        large = do("write({'id': job['id'], 'log': '€' * 200000}); answer = {'result': 0}")
        mapped = self.wpctl("map", "-k", input=lines([chatty, do("answer = {'result': 0}")] * 300 + [large]))
        expected = "".join(f"a{job}\nb{job}\n" for job in range(1, 600, 2)) + "€" * 200000 + "\n"
        self.assertTrue((mapped.stdout, mapped.stderr) == (b"0\n" * 601, expected))
        self.assertTrue(self.wpctl("log", "--label", "map-1").stderr == expected)
        self.assert_fields(json.loads(self.wpctl("map", "--json", input=lines([chatty])).stdout), result=0, stderr="a602\nb602\n")
        self.assertTrue(self.wpctl("run", "--payload", large).stderr == "€" * 200000 + "\n")
        self.wpctl("clean", 601, 603)
        self.assertEqual(self.wpctl("log", 599).stderr, "a599\nb599\n")
        self.wpctl("clean", "--all")
        self.stop()
        self.assertEqual(self.stored(), (0, 0))

    def test_a_prefetched_job_takes_notes_and_limits_cut_a_log_but_not_its_job(self):
        self.start_puppet('max_workers = 1; prefetch = 4; log_max = "1K";', top='user_storage_max = "2K";')
        gate = self.gate()
        ahead = do("later = json.loads(next(jobs)); note(id=later['id'], log='early', progress=2);"
                   f"await_gate('{gate.file.name}'); note(result=1); job = later")
        self.wpctl("map", "--detach", input=lines([ahead, 2]))
        self.await_log(2, "early\n")
        self.assertEqual(self.job(2)["progress"], 1)
        gate.open()
        flood = do("for _ in range(9): note(log='é' * 100)\nanswer = {'result': 1}")
        cut = self.wpctl("run", "--payload", flood)
        self.assertEqual((cut.stdout, cut.stderr), (b"1\n", ("é" * 100 + "\n") * 5 + "é" * 9 + "\n[the log is cut here, at log_max]\n"))
        self.assertIn("\n[the log is cut here, at user_storage_max]\n", self.wpctl("run", "--payload", flood, code=74).stderr)
        self.wpctl("clean", "--all")
        self.assertEqual(self.wpctl("run", "--payload", flood).stderr, cut.stderr)

    def test_the_daemons_log_has_all_that_a_handler_prints_under_the_right_job(self):
        self.start_puppet("max_workers = 1; prefetch = 1;")
        self.mapped([do("print('of', job['id'], flush=True)")] * 200)
        self.stop()
        printed = [line.split("default: ")[1] for line in self.log.read_text().splitlines() if ": of " in line]
        self.assertEqual(printed, [f"job {job}: of {job}" for job in range(1, 201)])

    def test_a_handler_that_fails_after_each_ready_line_does_not_flood_the_log(self):
        self.start(pools(default=handler(["sh", "-c", "echo >&4; sleep 0.05; seq 100"]) + "min_workers = 1; max_workers = 1;"))
        until(lambda: "too many lines about handlers that fail to start" in self.log.read_text())
        self.assertEqual(self.log.read_text().count("default: 100\n"), 1)


class Coalescing(Handling):
    def test_requests_share_a_payload_only_until_a_handler_has_had_it(self):
        self.start_puppet('max_workers = 1; retry_delay = "1h";')
        again = lambda: self.give("1", "--coalesce", "index")
        first, gate = self.blocked_job("--coalesce", "index", "--retries", 1, then="answer = {'error': 'no'}")
        crowd = [self.spawn("submit", "--coalesce", "index", "--payload", number) for number in range(8)]
        second, = {int(self.finish(process).stdout) for process in crowd}
        self.assertNotEqual(second, first)
        self.wpctl("pause")
        self.wpctl("cancel", second)
        self.crash()
        self.start()
        self.assertEqual(self.job(first)["state"], "queued")
        self.wpctl("clean", second)
        third = again()
        self.assertGreater(third, second)
        self.restart()
        self.assertEqual((again(), self.job(third)["coalesce"]), (third, "index"))
        joined = self.spawn("run", "--coalesce", "index", "--payload", "2", bufsize=0)
        self.assertIn(b"already exists", joined.stderr.readline())
        gate.open()
        self.wpctl("resume")
        self.assertEqual(json.loads(self.finish(joined).stdout)[1], 1)
        self.wpctl("clean", third)
        self.assertEqual(self.job(first)["state"], "waiting")
        self.assertGreater(again(), third)

    def test_commands_coalesce_in_their_own_pool_and_bad_uses_are_refused(self):
        self.start(pools(default='retry_delay = "1h";', other="max_workers = 0;"))
        named = lambda *words: self.submit("--coalesce", "c", *words)
        failing = named("--retries", 1, "false")
        until(lambda: self.job(failing)["state"] == "waiting")
        self.running(named("sleep", 1000))
        self.assertEqual([named("--delay", "1h", "true"), named("true"), named("-p", "other", "true"), self.submit("--unique", "c", "true")], [3, 3, 4, 5])
        self.wpctl("cancel", 2, 3)
        self.assertEqual(named("true"), 6)
        self.assertIn("a map cannot coalesce", self.wpctl("map", "--coalesce", "c", "true", input=b"x\n", code=64).stderr)
        self.assertIn("either --unique", self.wpctl("submit", "--coalesce", "c", "--unique", "u", "true", code=64).stderr)
