"""map with several items a job, resuming with --key, and --tag."""

import fcntl
import signal
import termios

from handling import Handling
from harness import DaemonTest, pools, until


def lines(*bounds):
    return b"".join(b"%d\n" % number for number in range(*bounds))


class ManyItems(DaemonTest):
    def sizes(self, *selection):
        return [len(job["items"]) for job in self.jobs(*selection)]

    def test_a_word_with_a_placeholder_is_repeated(self):
        self.start()
        odd = b"a b.c\0$(x);'\n\xff\0\0" + b"2:z\0"
        for shell in [], ["--shell"]:
            show = "printf", "'[%s]'" if shell else "[%s]"
            for options, words, items, expected in [
                    (["-0"], [], odd, b"[a b.c][$(x);'\n\xff][][2:z]"),
                    ([], ["x{.}-{/}", "y", "{}"], b"d/a.c\nb\n", b"[xd/a-a.c][xb-b][y][d/a.c][b]"),
                    (["--colsep", ","], ["{2}={1}", "{}"], b'a,"1 ,"\nb,2\n', b"[1 ,=a][2=b][a][1 ,][b][2]")]:
                self.assertEqual(self.wpctl("map", "-k", "-n", 3, *shell, *options, *show, *words, input=items).stdout, expected)
        self.assertEqual(self.wpctl("list", "--items", "-0", "--label", "map-1").stdout, odd)
        script = """printf '[%s]' "p q"{}'; r' "$(echo {})" {}$(echo +{});echo"""
        self.assertEqual(self.wpctl("map", "-n", 2, "--shell", script, input=b"a\nb\n").stdout, b"[p qa; r][p qb; r][a b][a+a][b+b]\n")
        self.assertEqual(self.wpctl("map", "--dry-run", "-n", 2, "echo", "<{}", input=lines(3)).stdout, b"echo '<0' '<1'\necho '<2'\n")
        for shell in [], ["--shell"]:
            self.assertEqual(self.wpctl("map", "-k", "-n", 3, *shell, "echo", "{#}", "{1}{2}", ":::", "a", "b", ":::", 1, 2).stdout, b"1 a1 a2 b1\n2 b2\n")
        self.wpctl("map", "-n", 2, "--csv", "--output", "out/{#}", "echo", "{b}", input=b'a,b\n1,"x, y"\n2,z\n')
        self.assertEqual((self.dir / "out/1").read_text(), "x, y z\n")
        self.assertEqual(self.wpctl("map", "-n", 2, "-I", "%", "echo", "{}%", input=lines(2)).stdout, b"{}0 {}1\n")
        for wrong in ["-X", "--output", "{}.log", "true"], ["-X"], ["-n", 2], ["-n", 0, "true"], ["-X", "-n", 2, "true"], ["-X", "--tag", "true"]:
            self.wpctl("map", *wrong, code=64)
        with self.assertRaisesRegex(AssertionError, "one payload at a time"):
            self.call("OpenBatch", spread=True)

    def test_n_fills_jobs_across_reads_and_a_restart_and_failures_count_items(self):
        self.start()
        map = self.spawn("map", "-k", "-n", 3, "--retries", 0, "sh", "-c", 'echo "$@"; [ $1 != 3 ]', "-", stdin=-1)
        map.stdin.write(lines(4))
        map.stdin.flush()
        until(lambda: self.states() == ["succeeded"])
        self.restart()
        done = self.finish(map, input=lines(4, 8), code=1)
        self.assertEqual(done.stdout, b"0 1 2\n3 4 5\n6 7\n")
        self.assertIn("job 2 (3 items, from 3) failed", done.stderr)
        self.assertIn("3 of 8 items", done.stderr)

    def test_commands_stay_under_the_kernels_limit(self):
        self.start(before=["prlimit", f"--stack={1 << 20}:"])
        self.env["LARGE"] = "x" * 100000
        for words in ["printf", "%s\\n"], ["--shell", "printf '%s\\n'"]:
            self.assertTrue(self.wpctl("map", "-k", "-n", 100000, *words, input=lines(20000)).stdout == lines(20000))

    def test_x_measures(self):
        self.start(pools(default="max_workers = 2; queue_size = 2;"))
        self.assertTrue(self.wpctl("map", "-k", "-X", "--label", "quick", "printf", "%s\\n", input=lines(5000)).stdout == lines(5000))
        self.assertGreater(max(self.sizes("--label", "quick")), 100)
        self.reload(pools(default="max_workers = 2;"))
        self.wpctl("pause")
        self.spawn("map", "-X", "--label", "held", "true", stdin=self.items(1000))
        self.assertEqual(until(lambda: self.sizes("--label", "held")), [1] * 4)
        self.wpctl("map", "-X", "--detach", "--label", "detached", "true", input=lines(100))
        sizes = self.sizes("--label", "detached")
        self.assertEqual((sum(sizes), sizes[0], sizes[-1]), (100, 7, 1))
        self.wpctl("map", "-X", "-j1", "--detach", "--label", "limited", "true", input=lines(100))
        self.assertEqual(self.sizes("--label", "limited")[0], 13)

    def items(self, count):
        (self.dir / "items").write_bytes(lines(count))
        file = open(self.dir / "items")
        self.addCleanup(file.close)
        return file

    def test_x_outlasts_a_restart_halts_and_nests(self):
        self.start(pools(default='max_workers = 1; retry_delay = "1ms";'))
        gate = self.gate()
        map = self.spawn("map", "-k", "-X", "--shell", f"{gate.script}; printf '%s\\n'", stdin=self.items(300))
        until(lambda: self.states() == ["running", "queued"])
        self.restart()
        gate.open()
        self.assertEqual(self.finish(map).stdout, lines(300))
        self.assertIn("halted", self.wpctl("map", "-X", "--halt", "--retries", 1, "false", input=lines(5000), code=1).stderr)
        self.assertEqual(self.wpctl("run", "--shell", "seq 0 299 | wpctl map -k -X printf '%s\\n'").stdout, lines(300))


class Resuming(DaemonTest):
    def test_the_same_line_runs_what_has_not_run(self):
        self.start(pools(default="max_workers = 1; queue_size = 3;"))
        for key, options, count in ("one", [], 4), ("two", ["-n", 2], 40), ("many", ["-X"], 40):
            gate = self.gate()
            script = f"for i in {{}}; do [ $i != 2 ] || {{ touch {key}.at; {gate.script}; }}; done; printf '%s\\n' {{}} | tee -a {key}"
            words = "map", "-k", "--key", key, *options, "--shell", script
            (self.dir / "items").write_bytes(lines(count))
            with open(self.dir / "items") as items:
                first = self.spawn(*words, stdin=items)
            until((self.dir / f"{key}.at").exists)
            first.send_signal(signal.SIGINT)
            self.assertEqual(first.wait(), -signal.SIGINT)
            self.wpctl("wait", "--idle")
            gate.open()
            for total in count + 1, count + 1, count + 4:
                self.assertEqual(self.wpctl(*words, input=lines(total)).stdout, lines(total))
            self.assertIn("input is different", self.wpctl(*words, input=lines(1, 99), code=65).stderr)
            self.wpctl("wait", "--label", self.jobs()[-1]["label"], code=0)
            self.assertEqual((self.dir / key).read_bytes(), lines(count + 4))

    def test_a_job_that_is_still_stopping_runs_again(self):
        self.start(pools(default="max_workers = 1;"))
        gate = self.gate()
        words = "map", "--key", "k", "--shell", f"[ -e began ] || {{ trap '' TERM; touch began; {gate.script}; exit 1; }}; echo {{}}", ":::", 1
        first = self.spawn(*words)
        until((self.dir / "began").exists)
        first.send_signal(signal.SIGINT)
        self.assertEqual(first.wait(), -signal.SIGINT)
        self.assertTrue(self.job(1)["ending"])
        second = self.spawn(*words)
        self.assertIn(b"already exists", second.stderr.readline())
        self.wpctl("status")
        gate.open()
        self.assertEqual(self.finish(second).stdout, b"1\n")

    def test_the_comparison_goes_on_after_a_restart(self):
        self.start()
        words = "map", "-k", "--key", "k", "echo"
        self.wpctl(*words, input=lines(4))
        for rest, code, output in (lines(3, 7), 65, b""), (lines(2, 5), 0, lines(5)):
            map = self.spawn(*words, stdin=-1)
            map.stdin.write(lines(2))
            map.stdin.flush()
            until(lambda: fcntl.ioctl(map.stdin, termios.FIONREAD, bytes(4)) == bytes(4))
            self.restart()
            self.assertEqual(self.finish(map, input=rest, code=code).stdout, output)


class Tags(Handling):
    def test_a_result_follows_its_payload(self):
        self.start_puppet()
        self.assertRegex(self.wpctl("map", "-k", "--tag", input=lines(2)).stdout, rb"\A0\t\[\d+, 0]\n1\t\[\d+, 1]\n\Z")

    def test_each_line_starts_with_the_item(self):
        self.start()
        done = self.wpctl("map", "-k", "-0", "--tag", "--shell", "printf '1\\n\\n2'; echo e >&2; :", input=b"a b\0c\nd\0")
        self.assertEqual((done.stdout, done.stderr), (b"a b\t1\na b\t\na b\t2\nc\\nd\t1\nc\\nd\t\nc\\nd\t2\n", "a b\te\nc\\nd\te\n"))
        self.assertEqual(self.wpctl("log", "--tag", "--label", "map-1").stdout, done.stdout)
        long = self.wpctl("map", "--tag", "-n", 2, "seq", input=b"0\n39999\n").stdout
        self.assertTrue(long == b"".join(b"0 39999\t%d\n" % number for number in range(40000)))
