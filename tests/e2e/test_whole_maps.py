"""Dependencies on a label, map -j, and how the jobs of a map are shown."""

import os
import pwd
import subprocess

from harness import DaemonTest, pools, until


class Labels(DaemonTest):
    def feed(self, label, *command):
        """Starts a map whose input stays open, and waits for its first job."""
        client = self.spawn("map", "--detach", "--label", label, *command, stdin=subprocess.PIPE)
        client.stdin.write(b"1\n")
        client.stdin.flush()
        until(lambda: self.jobs("--label", label))
        return client

    def test_a_reduce_follows_a_map_that_is_fed_across_a_restart(self):
        self.start(pools(default="max_workers = 2; group_limit = 1;"))
        self.assertIn("has the label L", self.wpctl("map", "--label", "L", "--after", "L", "true", input=b"x\n", code=66).stderr)
        client = self.feed("L", "--group", "g", "echo")
        reduce = self.submit("--group", "g", "--after", "L", "--after", 1, "wpctl", "log", "--label", "L")
        self.wpctl("wait", 1)
        self.restart()
        self.assertIn("a map is still adding", self.job(reduce)["reason"])
        self.assertIn("1, label L", self.wpctl("show", reduce).stdout.decode())
        self.finish(client, input=b"2\n")
        self.assertEqual(self.output(reduce), b"1\n2\n")
        self.wpctl("map", "--label", "L", "--after", "L", "true", input=b"x\n")

    def test_failure_retry_and_clean(self):
        self.start(pools(default="max_workers = 2;"))
        client, gate = self.feed("L", "test", "{}", "=", "1", "-o", "-e", "fixed"), self.gate()
        first = self.submit("--label", "M", "--after", "L", "true")
        second, anyway = self.submit("--after", "M", "true"), self.submit("--after-any", "L", *gate.command)
        self.finish(client, input=b"2\n")
        self.assertIn("job 5 did not succeed", self.wpctl("wait", first, code=125).stderr)
        self.wpctl("wait", second, code=125)
        self.assertEqual(self.call("Retry", ids=[first])["retried"], 0)
        self.running(anyway)
        self.wpctl("clean", "--label", "L")
        self.assertEqual(self.states("--label", "L"), ["succeeded", "failed"])
        (self.dir / "fixed").touch()
        self.assert_fields(self.call("Retry", ids=[first, 5]), retried=3, dependents=1, blocked=0, left_out=[])
        self.wpctl("wait", second)

        self.wpctl("map", "--halt", "--label", "H", "false", input=b"1\n2\n3\n", code=1)
        skipped = self.submit("--after", "H", "true")
        self.wpctl("wait", skipped, code=125)
        self.wpctl("clean", "--label", "H")
        self.assert_fields(self.call("Retry", ids=[skipped]), retried=0, blocked=1)

    def test_a_map_that_is_cut_short_has_not_succeeded(self):
        self.start()
        client = self.feed("L", "--key", "k", "true")
        skipped, anyway = self.submit("--after", "L", "true"), self.submit("--after-any", "L", "true")
        client.kill()
        self.assertIn("cut short", self.wpctl("wait", skipped, code=125).stderr)
        self.wpctl("wait", anyway)
        self.wpctl("map", "--key", "k", "true", input=b"1\n2\n")
        self.wpctl("retry", skipped)
        self.wpctl("wait", skipped)

    def test_a_waiting_job_lends_its_place_though_dependents_fill_the_queue(self):
        self.start(pools(default="max_workers = 1; queue_size = 2;"))
        client = self.feed("L", "true")
        self.wpctl("wait", 1)
        parent = self.submit("--shell", "seq 4 | wpctl map -k --label M --after L echo")
        until(lambda: self.states("--label", "M") == ["waiting"] * 2)
        self.finish(client, input=b"2\n3\n4\n")
        self.assertEqual(self.output(parent), b"1\n2\n3\n4\n")

    def test_a_wait_is_refused_once_the_map_adds_a_job_that_needs_what_the_waiter_holds(self):
        self.start("resources = { gpu = { slots = 4; }; };" + pools(default="max_workers = 5;"))
        client = self.feed("L", "--need", "gpu=4", "true")
        self.wpctl("wait", 1)
        submit = "$(wpctl submit --label M --after L true)"
        scripts = f"wait {submit}", f"log -f {submit}", "run --label M --after L true", "map --label M --after L true ::: x"
        holders = [self.submit("--need", "gpu", "--shell", f"wpctl {script}") for script in scripts]
        until(lambda: self.states("--label", "M") == ["waiting"] * 4)
        self.finish(client, input=b"2\n")
        for holder in holders:
            self.assertIn("which needs gpu, which is held by job", self.wpctl("log", "-f", holder, code=76).stderr)
        self.wpctl("wait", "--label", "L")

    def test_no_job_of_the_label_is_dropped_for_its_dependent(self):
        self.start(pools(default='queue_size = 1; on_full = "drop_oldest";'))
        self.wpctl("pause")
        self.submit("--label", "L", "true")
        self.wpctl("submit", "--after", "L", "true", code=75)


class Limit(DaemonTest):
    def test_it_holds_with_a_group_a_restart_and_a_retry(self):
        self.start(pools(default="max_workers = 4; group_limit = 3;"))
        gate, limited = self.gate(), ["running"] * 2 + ["queued"] * 2
        self.wpctl("map", "--detach", "-j", 2, "--group", "g", "--label", "L", *gate.command, input=b"x\n" * 4)
        for change in lambda: None, self.restart, lambda: [self.wpctl("cancel", "--label", "L"), self.wpctl("wait", "--label", "L", code=1), self.wpctl("retry", "--label", "L")]:
            change()
            until(lambda: self.states("--label", "L") == limited)
            self.wpctl("run", "--group", "g", "true")
            self.assertEqual(self.states("--label", "L"), limited)
        self.assertIn("limit of 2 running jobs", self.wpctl("show", 4).stdout.decode())
        self.assertIn(4, [job["id"] for job in self.call("List")["jobs"]])
        gate.open()
        self.wpctl("wait", "--label", "L")

    def test_nested_jobs_finish_and_a_full_queue_holds_nobody_up(self):
        self.start(pools(default="max_workers = 2; queue_size = 2;"))
        alone = "mkdir alone && wpctl run true && rmdir alone; echo $? {}"
        self.assertEqual(self.wpctl("run", "--shell", f"seq 3 | wpctl map -j1 --shell '{alone}'").stdout, b"0 1\n0 2\n0 3\n")
        gate = self.gate()
        slow = self.spawn("map", "-j1", "--label", "L", *gate.command, ":::", *"abcde")
        until(lambda: self.states("--label", "L") == ["running", "queued", "queued"])
        self.wpctl("map", "true", input=b"x\n" * 5)
        gate.open()
        self.finish(slow)


class Views(DaemonTest):
    def test_items_show_in_narrow_tables_and_wait_has_a_bar(self):
        self.start(pools(default="max_workers = 1;"))
        gate, items = self.gate(), ["lr=0.1", "lr=\u754c", "/" + "long/" * 30 + "end"]
        self.wpctl("map", "--detach", "--label", "L", *gate.command, "x" * 90, "{}", "y" * 90, ":::", *items)
        self.running(1)
        for command, shown in ("list", ["lr=0.1", "lr=\u754c", "/end"]), ("status", ["lr=0.1"]):
            terminal = self.terminal()
            self.wpctl(command, stdout=terminal.device, env={**self.env, "NO_COLOR": "1"})
            for text in shown:
                self.assertIn(text + "...", terminal.read())
            self.assertLessEqual(max(map(len, terminal.read().splitlines())), 80)
        rows = self.wpctl("list", "--all").stdout.decode().splitlines()[1:]
        self.assertEqual([(row.split()[:2], row[row.index("flock"):]) for row in rows],
                         [([str(job["id"]), job["state"]], job["command"]) for job in self.jobs()])
        wait = self.spawn("wait", "--label", "L", stderr=terminal.device)
        until(lambda: "] 0/3" in terminal.read())
        gate.open()
        self.finish(wait)

    def test_a_brief_list_has_the_start_of_a_large_payload(self):
        self.start(pools(default='handler = "cat"; user = "%s";' % pwd.getpwuid(os.getuid()).pw_name))
        self.wpctl("pause")
        self.wpctl("map", "--detach", "--text", input=b"a\nb\n" + "\u754c".encode() * 50000 + b"\nc\n")
        runs = self.call("List", all=True, brief=True)["jobs"]
        self.assertEqual([command for run in runs for command in run["commands"]], [job["command"] for job in self.jobs()])
