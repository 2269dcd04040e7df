"""wpctl map."""

import json
import signal
import subprocess
import termios

from harness import DaemonTest, pools, until


def lines(count):
    return b"".join(b"%d\n" % number for number in range(count))


class Items(DaemonTest):
    def test_placeholders(self):
        self.start()
        self.assertEqual(self.wpctl("map", "echo", "<{}|{}>", "{}.gz", input=b"a{}\n").stdout, b"<a{}|a{}> a{}.gz\n")
        self.assertEqual(self.wpctl("map", "--shell", "echo x;", "echo", input=b"a  b\n").stdout, b"x\na  b\n")
        self.assertEqual(self.wpctl("map", "--shell", 'echo "$(basename {})"', input=b"/a/b c\n").stdout, b"b c\n")

    def test_lines_as_people_save_them(self):
        self.start()
        for saved in b"a b\nc", b"a b\r\nc\r\n", b"\xef\xbb\xbfa b\nc\n", b"\na b\n\r\n  \nc\n\n":
            self.assertEqual(self.wpctl("map", "-k", "printf", "[%s]", input=saved).stdout, b"[a b][c]")
        self.assertEqual(self.wpctl("map", "false", input=b"").stdout, b"")

    def test_input_that_is_not_lines_is_refused(self):
        self.start()
        for saved, advice in (b"a\0b\0", "-0"), ("a\nb\n".encode("utf-16"), "UTF-16"), (b"a\rb\r", "CR"):
            self.assertIn(advice, self.wpctl("map", "echo", input=saved, code=65).stderr)
        self.assertEqual(self.jobs(), [])

    def test_an_overlong_item_is_reported_and_the_rest_run(self):
        self.start()
        result = self.wpctl("map", "-k", "echo", input=b"a\n" + b"x" * 1000000 + b"\nb\n", code=65)
        self.assertEqual(result.stdout, b"a\nb\n")
        self.assertEqual(result.stderr.count("line 2"), 1)


class Results(DaemonTest):
    def test_output_comes_as_jobs_end_or_in_order(self):
        self.start(pools(default="max_workers = 2;"))
        for flags, expected in ([], b"quick\nslow\n"), (["-k"], b"slow\nquick\n"):
            gate, before = self.gate(), self.pool()["counters"]["succeeded"]
            map = self.spawn("map", *flags, "--shell", f"[ {{}} = quick ] || {gate.script}; echo {{}}", stdin=subprocess.PIPE)
            map.stdin.write(b"slow\nquick\n")
            map.stdin.flush()
            until(lambda: self.pool()["counters"]["succeeded"] > before, "a job to end with the input still open")
            gate.open()
            self.assertEqual(self.finish(map).stdout, expected)

    def test_much_output_held_behind_a_slow_job_stays_whole(self):
        self.start(pools(default="max_workers = 4;"))
        gate, count, maps = self.gate(), 1200, []
        (self.dir / "items").write_bytes(lines(count))
        for form in [], ["--json"]:
            with open(self.dir / "items") as items:
                maps.append(self.spawn("map", "-k", *form, "--shell", f"[ {{}} != 0 ] || {gate.script}; printf %16000s {{}}", stdin=items))
        until(lambda: self.pool()["counters"]["succeeded"] == 2 * (count - 1))
        gate.open()
        expected = [f"{number:16000}" for number in range(count)]
        self.assertTrue(self.finish(maps[0]).stdout.decode() == "".join(expected))
        self.assertTrue([json.loads(line)["stdout"] for line in self.finish(maps[1]).stdout.splitlines()] == expected)

    def test_failures_are_summed_up(self):
        self.start()
        result = self.wpctl("map", "test", "{}", "!=", "3", input=lines(5), code=1)
        self.assertIn("job 4 (3) failed: exited with 1", result.stderr)
        self.assertIn("1 of 5 jobs did not succeed; see `wpctl list --label map-1", result.stderr)

    def test_json(self):
        self.start()
        outcomes = map(json.loads, self.wpctl("map", "-k", "--json", "echo", input=lines(2)).stdout.splitlines())
        self.assert_columns(outcomes, id=[1, 2], state=["succeeded", "succeeded"], stdout=["0\n", "1\n"])

    def test_it_waits_for_room(self):
        self.start(pools(default="max_workers = 2; queue_size = 3;"))
        self.assertEqual(self.wpctl("map", "-k", "echo", input=lines(200)).stdout, lines(200))
        self.assertEqual(self.pool()["counters"]["rejected"], 0)

    def test_detach(self):
        self.start(pools(default="max_workers = 0;"))
        self.submit("true")
        self.assertEqual(self.wpctl("map", "--detach", "echo", input=lines(300)).stdout, b"map-2\n")
        self.crash()
        self.start(pools(default="max_workers = 2;"))
        self.wpctl("wait", "--label", "map-2")
        self.assertEqual(self.wpctl("log", "--label", "map-2").stdout, lines(300))

    def test_no_time_left_is_shown_once_quick_jobs_give_way_to_slow_ones(self):
        self.start(pools(default="max_workers = 2;"))
        terminal, gate = self.terminal(), self.gate()
        (self.dir / "items").write_bytes(lines(22))
        with open(self.dir / "items") as items:
            self.spawn("map", "--shell", f"[ {{}} -lt 20 ] || {gate.script}", stdin=items, stdout=terminal.device, stderr=terminal.device)
        until(lambda: " 20/22\r" in terminal.read(), "a bar with no estimate")

    def test_a_terminal_shows_progress_and_a_stalled_one_holds_nothing_up(self):
        self.start()
        terminal, gate = self.terminal(), self.gate()
        map = self.spawn("map", "--shell", f"{gate.script}; echo", stdin=subprocess.PIPE, stdout=terminal.device, stderr=terminal.device)
        map.stdin.write(lines(2))
        map.stdin.flush()
        until(lambda: "map-1 [---" in terminal.read() and " 0/2+" in terminal.read())
        termios.tcflow(terminal.device, termios.TCOOFF)
        gate.open()
        for count in 52, 102:
            map.stdin.write(lines(50))
            map.stdin.flush()
            until(lambda: self.pool()["counters"]["succeeded"] == count)
        termios.tcflow(terminal.device, termios.TCOON)
        self.finish(map)


class Interruptions(DaemonTest):
    def begin(self, command, config="max_workers = 1;", **popen):
        self.start(pools(default=config))
        map = self.spawn("map", "--label", "m", "--shell", f"{command}; :", stdin=subprocess.PIPE, **popen)
        map.stdin.write(lines(10))
        map.stdin.flush()
        until(lambda: self.states()[:1] == ["running"])
        return map

    def check_cancelled(self, map, signal_number, count=10):
        self.assertEqual(map.wait(), -signal_number)
        self.wpctl("wait", "--idle")
        self.assertEqual(self.states(), ["cancelled"] * count)

    def test_ctrl_c_cancels(self):
        map = self.begin("sleep 1000")
        map.send_signal(signal.SIGINT)
        self.check_cancelled(map, signal.SIGINT)

    def test_sigterm_cancels_while_it_waits_for_room(self):
        map = self.begin("sleep 1000", "max_workers = 1; queue_size = 2;")
        map.terminate()
        self.check_cancelled(map, signal.SIGTERM, 3)

    def test_a_closed_stdout_cancels_without_a_word(self):
        map = self.begin("sleep 1000")
        map.stdout.close()
        self.check_cancelled(map, signal.SIGPIPE)
        self.assertEqual(map.stderr.read(), b"")

    def test_after_a_hang_up_the_stored_jobs_go_on(self):
        gate = self.gate()
        map = self.begin(gate.script, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
        map.send_signal(signal.SIGHUP)
        self.assertEqual(map.wait(), -signal.SIGHUP)
        gate.open()
        for command in ["wait"], ["log", "-f"]:
            self.assertIn("cut short", self.wpctl(*command, "--label", "m", code=1).stderr)
        self.assertEqual(self.states(), ["succeeded"] * 10)

    def test_cancel_from_elsewhere_ends_the_feed_too(self):
        map = self.begin("sleep 1000")
        self.wpctl("cancel", "--label", "m")
        self.assertEqual(map.wait(), 1)
        self.assertIn(b"no more items", map.stderr.read())

    def test_wait_covers_items_that_are_still_to_come(self):
        gate = self.gate()
        map = self.begin(f"{gate.script}; echo .")
        wait, log = self.spawn("wait", "--json", "--label", "m"), self.spawn("log", "-f", "--label", "m")
        gate.open()
        until(lambda: self.states() == ["succeeded"] * 10)
        self.finish(map, input=lines(5))
        self.assertEqual(json.loads(self.finish(wait).stdout)["total"], 15)
        self.assertEqual(self.finish(log).stdout, b".\n" * 15)


class Templates(DaemonTest):
    def test_parts_of_a_path_and_columns_are_exact_words_with_or_without_a_shell(self):
        self.start()
        for shell in [], ["--shell"]:
            show = ["printf", "'[%s]'" if shell else "[%s]"]
            for options, words, item, expected in [
                    ([], ["{.}", "{/}", "{//}", "{/.}.x"], "a.d/$(b) c.tar.gz", "[a.d/$(b) c.tar][$(b) c.tar.gz][a.d][$(b) c.tar.x]"),
                    ([], ["{.}", "{//}"], "a.d/b", "[a.d/b][a.d]"), ([], ["{//}", "x{1}"], "b", "[.][x{1}]"),
                    (["--colsep", ","], ["{2}", "{1/.}", "{3}"], 'd/a.b,"x, ""y""",', '[x, "y"][a][]'),
                    (["--colsep", r"\t"], [], "a b\t*", "[a b][*]"), (["--colsep", r"\s+"], ["{}"], " a \t b ", "[a][b]")]:
                self.assertEqual(self.wpctl("map", *shell, *options, *show, *words, input=item.encode()).stdout.decode(), expected)

    def test_a_missing_column_or_a_pattern_is_refused(self):
        self.start()
        done = self.wpctl("map", "--colsep", ",", "echo", "{2}", input=b"a\na,b\n", code=65)
        self.assertEqual(done.stdout, b"b\n")
        self.assertIn("line 1", done.stderr)
        self.wpctl("map", "--colsep", "[,;]", "echo", code=64)
        self.wpctl("map", "--shell", "echo '{.}'", code=64)

    def test_a_dry_run_needs_no_daemon(self):
        self.assertEqual(self.wpctl("map", "--dry-run", "mv", "{}", "{.}.old", input=b"a b.txt\n").stdout, b"mv 'a b.txt' 'a b.old'\n")

    def test_a_job_that_runs_at_a_halt_is_not_tried_again(self):
        self.start(pools(default='max_workers = 2; retry_delay = "1ms";'))
        gate = self.gate()
        run = self.spawn("map", "--halt", "--retries", 2, "--shell", f"[ {{}} = b ] || {gate.script}; false", stdin=-1)
        run.stdin.write(b"a\nb\n")
        run.stdin.flush()
        until(lambda: self.states() == ["running", "failed"])
        gate.open()
        self.finish(run, code=1)
        self.assert_columns(self.jobs(), state=["failed", "failed"], attempts=[1, 3])

    def test_a_job_that_runs_at_a_halt_is_not_tried_again_after_a_crash(self):
        self.start(pools(default='max_workers = 2; retry_delay = "1ms";'))
        self.wpctl("map", "--detach", "--halt", "--retries", 1, "--shell", f"[ {{}} = b ] || {self.gate().script}; false", input=b"a\nb\n")
        until(lambda: self.states() == ["running", "failed"])
        self.power_cut()
        self.start()
        self.assertEqual(until(lambda: {self.job(1)["state"]} - {"running"}), {"interrupted"})

    def test_halt_starts_nothing_after_the_first_failure_of_its_own(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("pause")
        run = self.spawn("map", "--halt", "--shell", "echo {}; [ {} != 3 ]", stdin=-1)
        run.stdin.write(b"".join(b"%d\n" % n for n in range(1, 3001)))
        run.stdin.flush()
        until(lambda: self.pool()["queued"] == 3000)
        other = self.submit("true")
        self.wpctl("resume")
        self.assertEqual(run.wait(), 1)
        self.assertEqual(run.stdout.read(), b"1\n2\n3\n")
        self.wpctl("wait", other)
        self.assertEqual(self.wpctl("list", "--items", "-0", "--state", "failed").stdout, b"3\0")
