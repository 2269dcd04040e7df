"""Commands that outlive their daemon."""

import contextlib
import os
import pathlib
import random
import signal
import sqlite3
import subprocess
import threading

from handling import Handling, do
from harness import SANITIZED, alive, pools, slow, until

GPUS = 'resources = { gpu = { slots = ["a", "b"]; env = "DEVICES"; }; };'


class Adoption(Handling):
    def await_no_runner(self):
        until(lambda: not self.runners(), "the runners to exit")

    @slow
    def test_numbered_lines_go_through_a_hundred_restarts_and_kills(self):
        self.start()
        script = 'echo $$ >>starts; i=0; until [ -e enough ]; do echo $((i += 1)); echo e$i >&2; sleep 0.002; done; echo $i >count; exit 7'
        job = self.submit("--shell", script)
        with open(self.dir / "followed", "w") as out:
            follow = self.spawn("log", "-f", job, stdout=out, stderr=subprocess.DEVNULL)
        until((self.dir / "followed").read_text)
        for _ in range(20 if SANITIZED else 100):
            threading.Event().wait(random.random() * 0.02)  # the random moment
            random.choice([self.crash, self.leave])()
            self.start()
        (self.dir / "enough").touch()
        self.finish(follow, 7)
        numbers = range(1, self.pids_in("count", 1)[0] + 1)
        log = self.wpctl("log", job)
        self.assertEqual(log.stdout.decode(), "".join(f"{n}\n" for n in numbers))
        self.assertEqual(log.stderr, "".join(f"e{n}\n" for n in numbers))
        self.assertEqual((self.dir / "followed").read_bytes(), log.stdout)
        self.assert_fields(self.job(job), attempts=1, exit_code=7)
        self.assertEqual(len(self.pids_in("starts", 1)), 1)

    def test_jobs_end_while_no_daemon_runs(self):
        self.start(pools(default='max_workers = 6; retry_delay = "1ms"; log_max = "100K"; kill_timeout = "50ms";',
                         stalls='stall_timeout = "700ms"; kill_timeout = "50ms";'))
        gate = self.gate()
        small, large, cut, again = (self.submit("--retries", retries, "--shell", f"{gate.script}; {script}") for retries, script in (
            (0, "echo small; exit 3"), (0, "seq 10000"), (0, "head -c 1M /dev/zero"), (1, "[ $WPD_ATTEMPT = 2 ]")))
        dependent = self.submit("--after", large, "true")
        late = self.submit("--timeout", "1s", "--shell", "trap '' TERM; echo began; sleep 1000")
        stalled = self.submit("-p", "stalls", "--shell", "trap '' TERM; sleep 1000")
        for job in small, large, cut, again, late, stalled:
            self.running(job)
        self.crash()
        gate.open()
        self.await_no_runner()
        self.start()
        self.wpctl("wait", again, dependent)
        self.assert_columns(self.jobs(), state=["failed", "succeeded", "succeeded", "succeeded", "succeeded", "timed_out", "timed_out"],
                            attempts=[1, 1, 1, 2, 1, 1, 1], stdout_size=[6, 48894, 102400, 0, 0, 6, 0])
        self.assert_fields(self.job(small), exit_code=3, reason="exited with 3")
        self.assertEqual(self.job(cut)["reason"], "its output was cut at log_max")
        self.assertRegex(self.job(late)["reason"], r"timeout of 1s \(--timeout\)")
        self.assertEqual(self.wpctl("log", large).stdout.split()[-1], b"10000")
        until(lambda: not list((self.home / "runners").glob("*.outcome")))

    def test_a_job_keeps_its_place_its_slots_and_its_deadline(self):
        self.start(GPUS + pools(default="max_workers = 2;", other="max_workers = 2;"))
        gate = self.gate()
        first, holder = (self.submit("--need", "gpu", *command) for command in (gate.command, ["sleep", 1000]))
        timed = self.submit("-p", "other", "--timeout", "1500ms", "sleep", 1000)
        for job in first, holder, timed:
            self.running(job)
        before, queued = self.job(holder), self.submit("true")
        self.restart()
        self.assert_fields(self.job(holder), **{name: before[name] for name in ("state", "pid", "holds", "started")})
        self.assertIn("every worker", self.job(queued)["reason"])
        needy = self.submit("-p", "other", "--need", "gpu", "printenv", "DEVICES")
        self.assertIn("needs 1 of gpu", self.job(needy)["reason"])
        gate.open()
        self.assertEqual(self.output(needy), b"a\n")
        self.wpctl("wait", timed, code=124)
        self.wpctl("cancel", holder)
        self.wpctl("wait", holder, code=125)
        self.assertFalse(alive(before["pid"]))
        self.assertEqual(self.states(), ["succeeded", "cancelled", "timed_out", "succeeded", "succeeded"])

    def test_a_cancel_is_completed_and_a_pool_may_have_gone(self):
        self.start(pools(default="", old='retries = 3; kill_timeout = "300ms";'))
        gate = self.gate()
        stubborn = self.submit("-p", "old", "--shell", "trap '' TERM; echo $$ >pids; sleep 1000")
        other = self.submit("-p", "old", *gate.command)
        self.pids_in("pids", 1), self.running(other)
        self.wpctl("cancel", stubborn)
        self.crash()
        self.start(pools(default=""))
        gate.open()
        self.wpctl("wait", "--idle")
        self.assertEqual(self.states(), ["cancelled", "succeeded"])

    def test_a_start_that_reached_no_runner_is_made_again(self):
        self.start()
        self.wpctl("pause")
        job = self.submit("echo", "once")
        self.leave()
        with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as store, store:
            store.execute("UPDATE jobs SET state = 2, started = 1, attempts = 1")
        self.start()
        self.wpctl("resume")
        self.assertEqual(self.output(job), b"once\n")
        self.assertEqual(self.job(job)["attempts"], 1)

    def test_a_runner_that_is_killed_or_told_to_stop_ends_its_job(self):
        self.start(pools(default="max_workers = 3;"))
        for name in "killed", "stopped", "later":
            self.submit("--shell", f"echo said; setsid sleep 1000 & echo $PPID $! >{name}; wait")
        killed, stopped, later = (self.pids_in(name, 1) for name in ("killed", "stopped", "later"))
        until(lambda: self.wpctl("log", 1, 2, 3).stdout == b"said\n" * 3)
        self.leave()
        os.kill(killed[0], signal.SIGKILL)
        os.kill(stopped[0], signal.SIGTERM)
        until(lambda: not alive(killed[0]) and not alive(stopped[0]))
        self.start()
        os.kill(later[0], signal.SIGKILL)
        self.wpctl("wait", "--idle")
        self.assertEqual(self.states(), ["interrupted", "interrupted", "failed"])
        self.assertEqual(self.wpctl("log", 1, 2, 3).stdout, b"said\n" * 3)
        self.assertEqual([pid for pid in killed + stopped + later if alive(pid)], [])

    def test_run_and_nested_work_carry_on(self):
        self.start(pools(default="max_workers = 1;"))
        first, second = self.gate(), self.gate()
        run = self.spawn("run", "--shell", f"wpctl run --shell 'echo inner; {first.script}; exit 4'; echo $?; {second.script}; "
                                           "echo >asks; wpctl run echo while away; cat; exit 5", stdin=subprocess.PIPE)
        self.assertEqual(run.stdout.readline(), b"inner\n")
        queued = self.spawn("run", "echo", "queued")
        until(lambda: self.states() == ["running", "running", "queued"])
        self.restart()
        self.crash()
        self.start()
        first.open()
        self.assertEqual(run.stdout.readline(), b"4\n")
        self.leave()
        second.open()
        self.pids_in("asks", 1)
        self.start()
        self.assertEqual(self.finish(run, 5, b"typed\n").stdout, b"while away\ntyped\n")
        self.assertEqual(self.finish(queued).stdout, b"queued\n")

    def test_the_job_of_a_run_ends_with_its_caller_even_without_a_daemon(self):
        self.start()
        run = self.spawn("run", "sleep", 1000)
        pid = self.running(until(lambda: self.jobs())[0]["id"])
        self.leave()
        run.kill()
        until(lambda: not alive(pid))
        self.start()
        self.wpctl("wait", 1, code=125)
        self.assertEqual(self.job(1)["reason"], "its caller went away")

    def test_run_forwards_signals_without_a_daemon(self):
        self.start()
        run = self.spawn("run", "--shell", "trap 'echo saved; exit 0' INT; echo ready; while :; do sleep 0.01; done")
        self.assertEqual(run.stdout.readline(), b"ready\n")
        self.running(1)
        self.crash()
        self.assertIn("1 of its jobs still runs", self.wpctl("status", code=69).stderr)
        self.assertIn(b"waiting for it", run.stderr.readline())
        run.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(run, 130).stdout, b"saved\n")
        self.start()
        self.wpctl("wait", 1)

    def test_a_restart_lets_handlers_finish_and_a_stop_ends_adopted_jobs(self):
        self.start_puppet("max_workers = 1;")
        self.reload('stop_timeout = "1h";' + self.config.read_text().replace("pools = {", "pools = { commands = {};"))
        gate = self.gate()
        payload = self.submit("--payload", do(f"await_gate('{gate.file.name}')"))
        pid = self.running(self.submit("-p", "commands", "sleep", 1000))
        self.running(payload)
        self.daemon.send_signal(signal.SIGUSR2)
        until(lambda: self.call("Status")["stopping"])
        gate.open()
        self.await_exit()
        self.start()
        self.assertEqual(self.states(), ["succeeded", "running"])
        self.stop_if_running()
        self.assertFalse(alive(pid))
        self.assertEqual(self.runners(), [])

    def test_users_keep_within_their_storage_across_a_restart(self):
        self.start('user_storage_max = "1M";' + pools(default="max_workers = 2;"))
        gate = self.gate()
        jobs = [self.submit("--shell", f"head -c 300K /dev/zero; {gate.script}; head -c 300K /dev/zero") for _ in range(2)]
        until(lambda: len(self.wpctl("log", *jobs).stdout) == 600 << 10)
        self.restart()
        until(lambda: all(self.shares_quotas(pid) for pid in self.runners()))
        gate.open()
        self.wpctl("wait", *jobs)
        self.assertEqual(sum(job["stdout_size"] for job in self.jobs()), 1 << 20)
        self.wpctl("clean", "--all")
        self.assertEqual(len(self.output(self.submit("head", "-c", "1M", "/dev/zero"))), 1 << 20)

    def shares_quotas(self, runner):
        def inode(pid):
            return [line.split()[4] for line in pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines() if "quotas" in line]
        return inode(runner) == inode(self.daemon.pid)


class OutputFiles(Handling):
    def test_reopening_stderr_empties_no_file_and_a_full_disk_fails_the_job(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("map", "--output", "shared", "--shell", "echo {}; echo e{} >/dev/stderr", input=b"1\n2\n")
        self.assertEqual((self.dir / "shared").read_text(), "1\ne1\n2\ne2\n")
        job = self.submit("--output", "/dev/full", "seq", 100000)
        self.wpctl("wait", job, code=125)
        self.assert_fields(self.job(job), state="failed", reason="its output file could not be written: No space left on device")
