"""What a command gets, what is kept of it, and that nothing of it is left."""

import hashlib
import os
import re
import resource
import shutil
import signal
import subprocess

from harness import MIB, SANITIZED, DaemonTest, alive, pools, slow, until

AWKWARD = [b"two words", b"it's", b'"quoted"', b"$(touch pwned)", b"`touch pwned`", b"a;b", b"new\nline", b"-rf",
           b"{}", b"\xff\xfe", b"\x1b[31mred", b"back\\slash", b"*", b"", "ünï".encode(), b" edge ", b"cr\r"]


class Passing(DaemonTest):
    def test_awkward_arguments_arrive_exactly(self):
        self.start()
        expected = b"".join(word + b"\0" for word in AWKWARD)
        self.assertEqual(self.output(self.submit("printf", r"%s\0", *AWKWARD)), expected)
        self.assertEqual(self.wpctl("map", "-0k", "printf", r"%s\0", input=expected).stdout, expected)
        script = r"f() { printf '%s\0' {}; }; f other"
        self.assertEqual(self.wpctl("map", "-0k", "--shell", script, input=expected).stdout, expected)
        self.assertFalse((self.dir / "pwned").exists())

    def test_awkward_arguments_are_shown_escaped_on_one_row(self):
        self.start()
        job = self.submit("--label", "\x1b[2Jx\ny", "sh", "-c", self.gate().script, *AWKWARD)
        self.running(job)
        for command in "list", "status", "show":
            shown = self.wpctl(command, *[job][:command == "show"]).stdout.decode()
            self.assertNotRegex(shown, r"[\x00-\x09\x0b-\x1f]")
            self.assertRegex(shown, r"'two words'.*\$'new\\nline'.*\$'\\xff\\xfe'.*ünï")
        self.assertEqual(len(self.wpctl("list").stdout.splitlines()), 2)
        self.assertIn({"base64": "//4="}, self.job(job)["argv"])

    def test_each_job_gets_exactly_its_submitters_environment(self):
        self.start(pools(default="max_workers = 1;"), env={"DAEMONS_OWN": "1", "LISTEN_FDS": "0"})
        for extra in {b"FIRST": b"a\nb=\xff", b"WPD_JOB_ID": b"stale"}, {b"SECOND": b""}:
            sent = {**{name.encode(): value.encode() for name, value in self.env.items()}, **extra}
            job = self.submit("env", "-0", env=sent)
            got = sorted(tuple(entry.split(b"=", 1)) for entry in self.output(job).split(b"\0")[:-1])
            added = {b"WPD_JOB_ID": b"%d" % job, b"WPD_ATTEMPT": b"1", b"WPD_POOL": b"default"}
            self.assertEqual(got, sorted({**sent, **added}.items()))

    def test_directory_umask_and_path_are_the_submitters(self):
        self.start()
        place = self.dir / os.fsdecode(b"pl\xffce")
        place.mkdir()
        (place / "mine").write_text("pwd; umask; cat\n")
        (place / "mine").chmod(0o755)
        job = self.submit("mine", cwd=place, umask=0o027, env={**self.env, "PATH": f"{place}:/usr/bin:/bin"})
        self.assertEqual(self.output(job), bytes(place) + b"\n0027\n")

    def test_nothing_else_of_the_daemon_reaches_a_job(self):
        def handicap():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

        with open(os.devnull) as inherited:
            self.start(pass_fds=[inherited.fileno()], preexec_fn=handicap)
        status = self.output(self.submit("cat", "/proc/self/status")).decode()
        self.assertEqual(re.findall(r"Sig(?:Blk|Ign):\t(\w+)", status), ["0" * 16] * 2)
        self.assertEqual(self.output(self.submit("ls", "/proc/self/fd")).split(), [b"0", b"1", b"2", b"3"])
        self.assertEqual(self.output(self.submit("--shell", "ulimit -n")), b"200\n")


class Endings(DaemonTest):
    def test_the_record_of_a_failure(self):
        self.start()
        job = self.submit("--label", "l", "sh", "-c", "exit 2")
        self.wpctl("wait", job, code=2)
        [record] = self.jobs(job)
        expected = {"id": job, "pool": "default", "state": "failed", "exit_code": 2, "reason": "exited with 2",
                    "attempts": 1, "priority": 0, "label": "l", "argv": ["sh", "-c", "exit 2"], "directory": str(self.dir)}
        self.assertEqual({key: record[key] for key in expected}, expected)
        self.assertRegex(record["submitted"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$")
        self.assertTrue(record["submitted"] <= record["started"] <= record["ended"])
        self.assertIn("SIGUSR1", self.wpctl("wait", self.submit("--shell", "kill -USR1 $$"), code=138).stderr)

    def test_cpu_time_and_peak_memory_are_the_jobs_own(self):
        self.start()
        big, small = self.submit("dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=2"), self.submit("true")
        self.wpctl("wait", big, small)
        self.assertGreater(self.job(big)["peak_memory"], 200 * MIB)
        self.assertLess(self.job(small)["peak_memory"], 50 * MIB)
        self.assertGreater(self.job(big)["cpu_seconds"], self.job(small)["cpu_seconds"])
        self.assertRegex(self.wpctl("show", big).stdout.decode(), r"Peak memory: 2\d\d\.\d MiB")

    def test_a_command_that_cannot_start_says_why(self):
        self.start(pools(default="max_workers = 0;"))
        (self.dir / "doomed").mkdir()
        (self.dir / "data").write_text("")
        (self.dir / "dos").write_bytes(b"#!/bin/sh\r\n")
        (self.dir / "dos").chmod(0o755)
        cases = [(self.submit("no-such-program"), 127, "command not found: no-such-program"),
                 (self.submit("true", cwd=self.dir / "doomed"), 126, "doomed: No such file or directory"),
                 (self.submit("./data"), 126, "./data: Permission denied"),
                 (self.submit("./dos"), 126, "interpreter"),
                 (self.submit("echo hello"), 127, "--shell")]
        (self.dir / "doomed").rmdir()
        self.wpctl("add")
        for job, code, cause in cases:
            self.assertIn(cause, self.wpctl("wait", job, code=code).stderr)
            self.assert_fields(self.job(job), state="failed", exit_code=code)

    def test_a_job_that_ignores_sigterm_is_killed(self):
        self.start(pools(default='max_workers = 1; kill_timeout = "200ms";'))
        job = self.submit("--shell", "trap '' TERM; sleep 1000 & echo $$ $! >pids; wait")
        pids = self.pids_in("pids", 1)
        self.wpctl("cancel", job)
        self.wpctl("wait", job, code=125)
        self.assert_fields(self.job(job), state="cancelled", signal=signal.SIGKILL)
        self.assertFalse(any(map(alive, pids)))
        self.wpctl("run", "true")

    def test_an_escaped_grandchild_that_holds_the_pipe_ends_with_its_job(self):
        self.start(pools(default='max_workers = 1; kill_timeout = "200ms";'))
        os.mkfifo(self.dir / "fifo")
        escape = """env -i setsid sh -c 'trap "" TERM; echo $$ >fifo; exec sleep 1000' & cat fifo"""
        self.assertFalse(alive(int(self.output(self.submit("--shell", escape)))))
        self.wpctl("run", "true")

    def test_cancel_lets_a_job_clean_up_and_keeps_others_from_starting(self):
        self.start(pools(default='max_workers = 1; kill_timeout = "never";'))
        first = self.submit("--label", "l", "--shell", "trap 'echo bye; exit' TERM; echo $$ >pids; kill -STOP $$")
        second = self.submit("--label", "l", "touch", "ran")
        other = self.submit("true")
        self.pids_in("pids", 1)
        self.assertIn(b"cancelled 2 jobs", self.wpctl("cancel", "--label", "l").stdout)
        self.wpctl("wait", other)
        self.assertEqual(self.states(), ["cancelled", "cancelled", "succeeded"])
        self.assertEqual(self.wpctl("log", first).stdout, b"bye\n")
        self.assertEqual(self.job(second)["attempts"], 0)
        self.assertFalse((self.dir / "ran").exists())
        self.assertIn(b"already ended", self.wpctl("cancel", other).stdout)
        self.assertEqual(self.job(other)["state"], "succeeded")


class Output(DaemonTest):
    def test_binary_output_comes_back_exactly_at_every_size(self):
        self.start()
        for size in 1, 16383, 16384, 16385, 3 * MIB:
            data = (b"\0\xff\x1b[2J" + os.urandom(size))[:size]
            (self.dir / "data").write_bytes(data)
            job = self.submit("--shell", "cat data; printf one >/dev/stderr; printf two >/dev/stderr")
            self.wpctl("wait", job)
            log = self.wpctl("log", job)
            self.assertTrue(log.stdout == data, size)
            self.assertEqual(log.stderr, "onetwo")

    @slow
    def test_five_gigabytes_pass_in_flat_memory(self):
        self.start()
        size = (200 * MIB if SANITIZED else 5 * 10**9) + 3
        if shutil.disk_usage(self.dir).free < 2 * size:
            self.skipTest("the disk is too small")
        before = self.memory()
        job = self.submit("--shell", f"head -c {size - 3} /dev/zero; printf end")
        log = self.spawn("log", "-f", job)
        seen, tail, peak = 0, b"", before
        while chunk := log.stdout.read(16 * MIB):
            seen, tail, peak = seen + len(chunk), (tail + chunk[-4:])[-4:], max(peak, self.memory())
        self.assertEqual(log.wait(), 0)
        self.assertEqual(seen, size)
        self.assertEqual(tail, b"\0end")
        self.assertLess(peak - before, 24 * MIB)

    def test_following_shows_output_while_the_job_runs(self):
        self.start(pools(default="max_workers = 0;"))
        first, second = self.gate(), self.gate()
        job = self.submit("--shell", f"echo one; {first.script}; echo two; {second.script}; echo three; exit 3")
        log = self.spawn("log", "-f", job, bufsize=0)
        self.wpctl("add")
        self.assertEqual(log.stdout.readline(), b"one\n")
        self.assertEqual(self.wpctl("log", job).stdout, b"one\n")
        first.open()
        self.assertEqual(log.stdout.readline(), b"two\n")
        second.open()
        self.assertEqual(self.finish(log, 3).stdout, b"three\n")
        until(lambda: not list((self.home / "output").iterdir()), "small output to leave no file")

    def test_a_job_that_reads_its_own_output_does_not_hang_its_worker(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("wait", self.submit("--shell", "exec 3</dev/stdout; cat <&3 >/dev/null & seq 300000"))

    def test_output_that_cannot_be_kept_is_reported(self):
        self.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
        job = self.submit("head", "-c", 3 * MIB, "/dev/zero")
        self.wpctl("wait", job)
        log = self.wpctl("log", job, code=74)
        self.assertIn("cut short", log.stderr)
        self.assertEqual(len(log.stdout) + self.job(job)["output_lost"], 3 * MIB)
        self.wpctl("map", "head", "-c", 3 * MIB, input=b"/dev/zero\n", code=74)

    @slow
    def test_map_matches_xargs_over_the_system_headers(self):
        self.start()
        names = subprocess.run(["find", "/usr/include", "-type", "f", "-print0"], capture_output=True, check=True).stdout
        names = b"\0".join(names.split(b"\0")[:1000]) if SANITIZED else names
        expected = subprocess.run(["xargs", "-0", "sha256sum"], input=names, capture_output=True, check=True).stdout
        got = self.wpctl("map", "-0", "-k", "sha256sum", input=names).stdout
        self.assertGreater(len(expected), 10000)
        self.assertEqual(hashlib.sha256(got).digest(), hashlib.sha256(expected).digest())
