"""Selections, messages and tables."""

import json
import re
import signal
import unicodedata

from harness import WPD, DaemonTest, pools, until


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in re.sub(r"\x1b\[\d*m", "", line))


class Selections(DaemonTest):
    def test_wait_never_passes_for_the_wrong_reason(self):
        self.start()
        failed, good = self.submit("--label", "nightly", "false"), self.submit("true")
        self.wpctl("wait", "--idle")
        self.wpctl("wait", good)
        self.wpctl("wait", failed, code=1)
        self.wpctl("wait", good, failed, code=1)
        self.wpctl("wait", "--label", "nightly", code=1)
        self.assertIn("no job 99", self.wpctl("wait", self.submit("sleep", 1000), 99, code=66).stderr)
        self.assertIn("nihgtly", self.wpctl("wait", "--label", "nihgtly", code=66).stderr)
        self.wpctl("wait", "--state", "dropped", code=66)
        for usage in [], [""], ["nightly"], ["--label", ""], ["--state", "done"], [good, "--label", "x"], ["--label", "a", "--label", "b"]:
            self.wpctl("wait", *usage, code=64)
        for command in "log", "show", "cancel", "list":
            self.wpctl(command, 99, code=66)
        self.wpctl("log", "--label", "nihgtly", code=66)

    def test_ids_may_be_joined_by_commas(self):
        self.start()
        self.submit("sh", "-c", "echo a; exit 3"), self.submit("echo", "b")
        for command in ["wait"], ["log", "-f"]:
            self.wpctl(*command, "1,2", code=1)
            self.wpctl(*command, "1,", code=3)
        self.assertEqual(self.wpctl("log", "1,2").stdout, b"a\nb\n")
        self.assertEqual([job["id"] for job in self.jobs("2,1")], [1, 2])
        self.assertEqual(self.wpctl("show", "1,", "2").stdout.count(b"Job: "), 2)
        for option in "--after", "--after-any":
            self.assertIn(f"as in {option} 1,2;", self.wpctl("submit", option, 1, 2, "echo", "x", code=64).stderr)
        self.assertEqual(len(self.jobs()), 2)

    def test_log_names_the_files_of_a_selection(self):
        self.start()
        for output, files in ("{id}.log", ["job 1 goes to .*1.log", "job 3 goes to .*3.log"]), ("all.log", ["job 4 goes to .*all.log", "2 more jobs"]):
            self.wpctl("map", "--label", output, "--output", output, "echo", input=b"a\nb\nc\n")
            for file in files:
                self.assertRegex(self.wpctl("log", "--label", output).stderr, file)

    def test_log_names_a_file_that_can_be_found_from_anywhere(self):
        self.start()
        for output in "rel.log", self.dir / "abs.log":
            job = self.submit("--output", output, "true")
            self.assertIn(f"goes to {self.dir / output}\n", self.wpctl("log", "-f", job, cwd="/").stderr)

    def test_the_holder_of_a_unique_name_is_not_called_a_map(self):
        self.start(pools(default="max_workers = 0;"))
        self.submit("--unique", "n", "true")
        self.assertIn("a job or map with this --unique name", self.wpctl("map", "--detach", "--unique", "n", "echo", input=b"a\n").stderr)

    def test_labels_states_and_pools_combine(self):
        self.start(pools(idle="max_workers = 0;"))
        jobs = [self.submit("--label", "a", "true"), self.submit("--label", "a", "false"), self.submit("--label", "b", "false")]
        self.wpctl("wait", *jobs, code=1)
        self.submit("--label", "a", "-p", "idle", "true")
        for selection, ids in [("--label a", [1, 2, 4]), ("--state unsuccessful", [2, 3]), ("-p idle", [4]),
                               ("--label a --state failed,queued", [2, 4]), ("--label b -p idle", []), ("3 1 3", [1, 3])]:
            self.assertEqual([job["id"] for job in self.jobs(*selection.split())], ids)

    def test_the_default_list_is_short_and_all_is_whole(self):
        self.start(pools(default="max_workers = 0;"))
        self.wpctl("map", "--detach", "true", input=b"x\n" * 6000)
        self.wpctl("cancel", *range(1, 101))
        ids = [json.loads(line)["id"] for line in self.wpctl("list", "--json").stdout.splitlines()]
        self.assertEqual(ids, list(range(81, 121)))
        self.assertEqual(len(self.wpctl("list", "--all").stdout.splitlines()), 6001)


class Manners(DaemonTest):
    def test_help_and_version_need_no_daemon(self):
        overview = self.wpctl("--help").stdout.decode()
        commands = re.findall(r"^  ([a-z]+) ", overview.split("Commands:")[1].split("\n\n")[0], re.M)
        self.assertGreaterEqual(len(commands), 11)
        for command in commands:
            self.assertRegex(self.wpctl(command, "--help").stdout.decode(), rf"Examples:\n.*wpctl .*{command}")
        self.assertRegex(self.wpctl("--version").stdout, rb"\d+\.\d+")
        self.assertRegex(self.wpctl("--version", program=WPD).stdout, rb"\d+\.\d+")

    def test_mistakes_name_the_next_step(self):
        for words, advice in [("stauts", "did you mean status"), ("list --lable x", "did you mean --label"),
                              ("submit", "what command"), ("status --follow", "does not take"),
                              ("submit -j4 gzip", "the pool decides"), ("map -P4 gzip", "use -j N"), ("submit --label", "needs a value")]:
            self.assertIn(advice, self.wpctl(*words.split(), code=64).stderr)
        self.assertIn(str(self.socket), self.wpctl("status", code=69).stderr)

    def test_a_mistake_is_named_as_typed_and_no_unrelated_word_is_suggested(self):
        for words, message in [("submit --at 25:00 x", "--at.*25:00"),
                               ("submit --mem 4G x", "no option --mem; .*memory_max"), ("map -a f x", "no option -a; .*<FILE"),
                               ("submit --fol x", "no option --fol; see"), ("list -k", "does not take -k;"),
                               ("list --json -xk", "no option -x; see"), ("log --follow=1", "--follow takes no value"),
                               ("submit --af 1 x", "did you mean --after or --after-any"), ("submit --cpu 1 x", "no option --cpu; see"),
                               ("edit 1", "--to"), ("move 1", "edit JOBS --to"), ("quit", "no command quit; see")]:
            self.assertRegex(self.wpctl(*words.split(), code=64).stderr, message)

    def test_options_end_at_the_jobs_first_word(self):
        self.start()
        job = self.submit("--label", "ours", "echo", "--label", "theirs", "--json")
        self.assertEqual(self.output(job), b"--label theirs --json\n")
        self.assertEqual(json.loads(self.wpctl("--socket", self.socket, "show", job, "--json", env={}).stdout)["label"], "ours")

    def shown(self, columns, *arguments, **variables):
        terminal = self.terminal(columns)
        self.wpctl(*arguments, stdout=terminal.device, env={**self.env, **variables})
        until(lambda: terminal.read().endswith("\n"))
        return terminal.read()

    def test_tables_fit_the_terminal_and_colour_is_only_for_it(self):
        self.start()
        self.running(self.submit("--label", "日本語のラベル", "sh", "-c", self.gate().script, "漢字" * 100))
        for command in "list", "status":
            for columns in 40, 80, 200:
                self.assertLessEqual(max(map(width, self.shown(columns, command).splitlines())), columns)
            self.assertIn("\x1b[", self.shown(80, command))
            self.assertNotIn("\x1b", self.shown(80, command, NO_COLOR="1"))
            self.assertNotIn(b"\x1b", self.wpctl(command).stdout)
        self.assertIn("漢字" * 100, self.wpctl("list").stdout.decode())

    def test_head_ends_it_without_noise(self):
        self.start(pools(default="max_workers = 1;"))
        job = self.submit("--shell", "echo first; sleep 1000")
        self.wpctl("map", "--detach", "true", input=b"x\n" * 5000)
        for arguments in ["list", "--all"], ["list", "--all", "--json"], ["log", "-f", job]:
            wpctl = self.spawn(*arguments, restore_signals=False)
            self.assertTrue(wpctl.stdout.readline())
            wpctl.stdout.close()
            self.assertEqual(wpctl.wait(), -signal.SIGPIPE)
            self.assertEqual(wpctl.stderr.read(), b"")

    def test_a_full_stdout_is_an_error(self):
        self.start()
        job = self.submit("echo", "x")
        with open("/dev/full", "w") as full:
            for arguments in ["status"], ["log", "-f", job], ["submit", "true"]:
                self.assertIn("No space", self.wpctl(*arguments, stdout=full, code=74).stderr)

    def test_a_socket_path_may_be_long(self):
        home = self.dir / ("long" * 40)
        daemon = self.spawn("--dir", home, program=WPD)
        until((home / "wpd.sock").exists)
        self.wpctl("--socket", home / "wpd.sock", "run", "true")
        daemon.terminate()
        self.finish(daemon)

    def test_check_says_what_is_wrong_and_starts_nothing(self):
        self.config.write_text("pools = {\n  default = { max_worker = 2; };\n};\n")
        for check in ["--check"], []:
            result = self.wpctl("--dir", self.home, *check, program=WPD, code=78)
            self.assertIn("wpd.conf:2: unknown setting max_worker; did you mean max_workers?", result.stderr)
        self.assertEqual(list(self.home.iterdir()), [self.config])
        self.wpctl("--check", "--config", "missing.conf", program=WPD, code=78)
