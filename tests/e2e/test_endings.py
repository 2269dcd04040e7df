"""Learning how jobs have ended: --on-end, the selections, `log --tail`, and what `status` and `list` say."""

import subprocess

import test_users
from handling import Handling, do, lines
from harness import DaemonTest, pools, until

TELL = 'echo "$WPD_JOB_ID|$WPD_LABEL|$WPD_STATE|$WPD_SUCCEEDED|$WPD_UNSUCCESSFUL" >>told'


class OnEnd(Handling):
    def told(self, count):
        """Waits for that many runs of the script, and until the daemon has nothing more to do."""
        path = self.dir / "told"
        until(lambda: path.exists() and path.read_text().count("\n") >= count)
        self.wpctl("wait", "--idle", "-p", "on-end")
        return path.read_text().splitlines()

    def test_it_runs_once_after_the_retries_without_waiting_in_the_queue(self):
        self.start(pools(default='max_workers = 1; retry_delay = "1ms";'))
        self.assertEqual([pool["name"] for pool in self.call("Status")["pools"]], ["default"])
        self.submit("--on-end", TELL, "--retries", 2, "--label", "it's $(x)", "false")
        self.assertEqual(self.told(1), ["1|it's $(x)|failed|0|1"])
        self.running(self.submit("sleep", 1000))
        self.wpctl("pause")
        self.wpctl("cancel", job := self.submit("--on-end", TELL, "true"))
        self.assertEqual(self.told(2)[1:], [f"{job}||cancelled|0|1"])
        self.assertEqual(self.jobs("--last")[0]["id"], job)
        self.assertIn("only the scripts", self.wpctl("submit", "-p", "on-end", "true", code=77).stderr)

    def test_a_map_is_counted_whole_even_if_its_jobs_are_deleted_and_again_after_a_retry(self):
        self.start(pools(default=""))
        mapping = self.spawn("map", "--detach", "--on-end", TELL, "--label", "l", "test", "-e", stdin=subprocess.PIPE)
        mapping.stdin.write(lines(["/", "/"]))
        mapping.stdin.flush()
        until(lambda: self.states() == ["succeeded"] * 2)
        self.wpctl("clean", "--label", "l")
        self.restart()
        self.finish(mapping, input=lines(["flag"]))
        self.assertEqual(self.told(1), ["1|l|failed|2|1"])
        (self.dir / "flag").touch()
        self.wpctl("retry", "--label", "l")
        self.assertEqual(self.told(2)[1:], ["1|l|succeeded|3|0"])

    def test_a_map_that_was_killed_or_had_no_items_ends_too(self):
        self.start(pools(default=""))
        self.wpctl("map", "--on-end", TELL, "true", input=b"")
        self.assertEqual(self.told(1), ["||succeeded|0|0"])
        mapping = self.spawn("map", "--on-end", TELL, "--label", "l", "true", stdin=subprocess.PIPE)
        mapping.stdin.write(b"a\n")
        mapping.stdin.flush()
        until(lambda: self.states("--label", "l") == ["succeeded"])
        mapping.kill()
        self.assertEqual(self.told(2)[1:], ["2|l|cancelled|1|0"])

    def test_it_runs_for_a_job_that_ended_without_a_daemon_or_at_a_stop(self):
        self.start("stop_timeout = 0;" + pools(default="max_workers = 2;"))
        gate = self.gate()
        self.running(self.submit("--on-end", TELL, *gate.command))
        self.crash()
        gate.open()
        until(lambda: not self.runners())
        self.start()
        self.assertEqual(self.told(1), ["1||succeeded|1|0"])
        self.running(self.submit("--on-end", TELL, "sleep", 1000))
        self.stop()
        self.start()
        self.told(2)
        self.restart()
        self.wpctl("run", "true")
        self.assertEqual(self.told(2)[1:], ["3||interrupted|0|1"])

    def test_after_a_payload_it_has_the_submitters_surroundings_and_its_failure_is_seen(self):
        self.start_puppet()
        self.submit("--payload", 1, "--on-end", f"{TELL}; echo $MINE >&2; exit 4", env={**self.env, "MINE": "mine"})
        self.assertEqual(self.told(1), ["1||succeeded|1|0"])
        self.assertIn("1 job failed in the last day (2)", self.attention())
        self.assertEqual(self.wpctl("log", "-p", "on-end").stderr, "mine\n")


class OnEndOfOthers(test_users.Shared, Handling):
    def test_it_runs_as_the_submitter_who_has_to_be_allowed_commands(self):
        self.start(pools(default='allow = ["ann"]; nice = 5;', warm=self.puppet('allow = ["ann", "bob"];', user="root")))
        self.submit("-p", "warm", "--payload", 1, "--on-end", "echo $(id -u) $(nice)", **self.being("ann"))
        self.assertEqual(until(lambda: self.states("--all", "-p", "on-end") and self.output(2)), b"7001 5\n")
        self.assertIn("pool default is only for", self.wpctl("submit", "-p", "warm", "--payload", 1, "--on-end", "id", code=77, **self.being("bob")).stderr)

    def test_status_names_a_users_own_failures(self):
        self.start(test_users.ADMINS + pools(default=""))
        self.wpctl("run", "false", code=1, **self.being("ann"))
        self.assertEqual([b"failed in the last day (1)" in self.wpctl("status", **self.being(name)).stdout for name in ("ann", "bob", "boss")],
                         [True, False, True])


class Selections(DaemonTest):
    def ids(self, *selection):
        return [job["id"] for job in self.jobs(*selection)]

    def test_last_key_group_and_ranges(self):
        self.start(pools(default="", idle="max_workers = 0;"))
        self.assertIn("none of your jobs", self.wpctl("list", "--last", code=66).stderr)
        self.submit("-p", "idle", "--group", "g", "true")
        self.wpctl("map", "--key", "k", "--group", "g", "test", "-e", input=lines(["/", "nothing", "/"]), code=1)
        self.submit("--shell", "echo last; exit 3")
        self.assertEqual(self.wpctl("log", "-f", "--last", code=3).stdout, b"last\n")
        self.wpctl("wait", "--last", code=3)
        self.assertEqual(self.wpctl("cancel", "--last").stdout[:16], b"cancelled 0 jobs")
        self.assertEqual([self.ids(*selection) for selection in (
            ["--key", "k"], ["--group", "g"], ["--last", "--group", "g"], ["--last", "--state", "succeeded"], ["--last", "-p", "idle"])],
            [[2, 3, 4], [1, 2, 3, 4], [2, 3, 4], [2, 4], [1]])
        self.wpctl("clean", 3)
        self.assertEqual(self.ids("1,2-4", "5-99"), [1, 2, 4, 5])
        for words, code, message in [(["1-4", 3], 66, "no job 3"), (["7-9"], 66, "no job in that range"), (["4-2"], 64, "backwards"),
                                     (["1-"], 64, "not a job id"), ([1, "--last"], 64, "either"), (["--since", "x"], 64, "duration")]:
            self.assertIn(message, self.wpctl("list", *words, code=code).stderr)

    def test_since_goes_by_the_submission_or_the_end(self):
        self.start(pools(default="max_workers = 2;"))
        gate = self.gate()
        self.wpctl("run", "true")
        late, unfinished = self.submit(*gate.command), self.submit("--delay", "1h", "true")
        self.assertEqual(self.ids("--since", "1h"), [1, late, unfinished])
        until(lambda: not self.ids("--since", "1s"))
        gate.open()
        self.wpctl("wait", late)
        self.assertEqual(until(lambda: self.ids("--since", "1s") or self.wpctl("retry", late) and None), [late])


class Tails(Handling):
    def test_the_last_lines_of_each_stream(self):
        self.start(pools(default="", warm=self.puppet()))
        self.wpctl("wait", long := self.submit("--shell", "seq 100000; printf 'a\\n\\nb' >&2"))
        for count, out, err in [(2, lines([99999, 100000]), "\nb"), (0, b"", ""), (50000, lines(range(50001, 100001)), "a\n\nb"),
                                (10 ** 6, lines(range(1, 100001)), "a\n\nb")]:
            result = self.wpctl("log", "--tail", count, long)
            self.assertTrue((result.stdout, result.stderr) == (out, err), count)
        self.wpctl("map", "seq", input=lines([2, 3]))
        self.assertEqual(self.wpctl("log", "-n", 1, "--tag", "--last").stdout, b"2\t2\n3\t3\n")
        self.wpctl("wait", payload := self.submit("-p", "warm", "--payload", do("note(log='one'); note(log='two'); answer = {'result': 1}")))
        result = self.wpctl("log", "--tail", 1, payload)
        self.assertEqual((result.stdout, result.stderr), (b"1\n", "two\n"))

    def test_following_goes_on_from_there(self):
        self.start(pools(default=""))
        gate = self.gate()
        job = self.submit("--shell", f"seq 5; {gate.script}; seq 6 8")
        until(lambda: self.wpctl("log", job).stdout)
        follower = self.spawn("log", "-f", "--tail", 1, job, bufsize=0)
        self.assertEqual(follower.stdout.readline(), b"5\n")
        gate.open()
        self.assertEqual(self.finish(follower).stdout, lines([6, 7, 8]))


class MorningAfter(DaemonTest):
    def test_status_names_the_failures_until_they_are_retried_or_deleted_and_list_says_why(self):
        self.start(pools(default="", other=""))
        self.wpctl("map", "test", "-e", input=lines(["/", "flag", "nothing"]), code=1)
        self.wpctl("wait", self.submit("--timeout", "10ms", "-p", "other", "sleep", 100), code=124)
        self.crash()
        self.start()
        self.assertIn("3 jobs failed in the last day (2, 3, 4)", self.attention())
        self.assertIn("1 job failed", "".join(self.call("Status", pool="other")["attention"]))
        listed = self.wpctl(*self.attention().split("`")[1].split()[1:]).stdout.decode().splitlines()
        self.assertEqual([line.split()[0] for line in listed], ["ID", "2", "3", "4"])
        self.assertIn("longer than its timeout of 10ms", listed[3])
        (self.dir / "flag").touch()
        self.wpctl("retry", 2)
        self.wpctl("clean", 4)
        self.assertIn("1 job failed in the last day (3)", self.attention())

    def test_status_names_a_pool_whose_jobs_all_fail_and_are_retried(self):
        self.start(pools(default='retries = 5; retry_delay = "1h";'))
        self.wpctl("map", "--detach", "test", "-e", input=lines(["flag"] * 3))
        until(lambda: self.pool()["retrying"] == 3)
        self.assertIn("the last 3 attempts in pool default have all failed", self.attention())
        self.assertIn("3 waiting (3 for a retry)", self.wpctl("status").stdout.decode())
        self.assertIn("it is tried again in", self.wpctl("list").stdout.decode())
        self.restart()
        self.assertIn("3 jobs of pool default had failed", self.attention())
        (self.dir / "flag").touch()
        self.wpctl("edit", 1, "--now")
        self.wpctl("wait", 1)
        self.assertEqual(self.attention(), "")
