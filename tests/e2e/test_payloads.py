"""Payloads and results, through each command."""

import hashlib
import json
import signal
import subprocess

from handling import ECHO, Handling, do, handler, lines, served
from harness import BUILD, MIB, ROOT, not_with_thread_sanitizer, pools, slow, until

EXACT = rb'[0.1, 1.10, 1e400, -0, 123456789012345678901234567890, "\u0000\ud800", {"a": 1, "a": 2}, {"result": 7}, "' + 'é\u2028"]'.encode()


class Payloads(Handling):
    def test_every_digit_passes_through_every_command(self):
        self.start(pools(default=handler(ECHO)))
        job = self.give(EXACT)
        self.assertEqual(self.output(job), EXACT + b"\n")
        self.assertEqual(self.wpctl("log", job).stdout, EXACT + b"\n")
        self.assertEqual(self.wpctl("run", "--payload", "-", input=EXACT).stdout, EXACT + b"\n")
        self.assertEqual(self.wpctl("map", input=EXACT).stdout, EXACT + b"\n")
        self.assertIn(b'"result":' + EXACT, self.wpctl("map", "--json", input=EXACT).stdout)
        for command in "show", "list", "wait":
            self.assertIn(b'"payload":' + EXACT + b',"result":' + EXACT, self.wpctl(command, "--json", job).stdout)
        self.assertNotIn("argv", self.job(job))

    def test_a_payload_may_be_any_value_and_span_lines(self):
        self.start(pools(default=handler(ECHO)))
        self.assertEqual(self.mapped(["null", "false", "0", '""', "[]"]), [None, False, 0, "", []])
        self.assertEqual(self.wpctl("run", "--payload", "null").stdout, b"null\n")
        self.assertEqual(self.wpctl("run", "--payload", "-", input=b'\xef\xbb\xbf{\r\n  "a": [1,\r\n 2]\r\n}\r\n').stdout, b'{"a": [1,2]}\n')

    def test_lines_as_people_save_them_and_those_that_are_not_json(self):
        self.start(pools(default=handler(ECHO)))
        self.assertEqual(self.wpctl("map", "-k", input=b'\xef\xbb\xbf1\r\n\r\n  \n "two" \r\n{"n":3}').stdout, b'1\n"two"\n{"n":3}\n')
        done = self.wpctl("map", "-k", input=b'1\n\n{"a":}\nNaN\n"\xff"\n1 2\n"\0"\n7\n', code=65)
        self.assertEqual(done.stdout, b"1\n7\n")
        self.assertEqual([line.split()[2] for line in done.stderr.splitlines()[:5]], ["3", "4", "5", "6", "7"])
        self.assertIn("UTF-16", self.wpctl("map", input="1\n".encode("utf-16"), code=65).stderr)
        self.assertIn("--text", self.wpctl("map", input=b"a.png\n", code=65).stderr)
        self.assertEqual(self.mapped(['a "b"\\', "\x1b[0m é"], "--text"), ['a "b"\\', "\x1b[0m é"])
        self.assertEqual(self.wpctl("map", "-k0", "--text", input=b"a\nb\0\0").stdout, b'"a\\nb"\n""\n')
        self.assertIn("line 1", self.wpctl("map", "--text", input=b"\xff\n", code=65).stderr)

    def test_the_limits_on_size_and_depth(self):
        self.start_puppet()
        largest = b'"' + b"x" * (16 * MIB - 2) + b'"'
        self.assertIn("16 MiB", self.wpctl("submit", "--payload", "-", input=b" [" + largest + b"]", code=65).stderr)
        self.assertIn("512 deep", self.wpctl("submit", "--payload", "-", input=b"[" * MIB, code=65).stderr)
        self.assertIn("16 MiB", self.wpctl("run", "--payload", "-", input=largest, code=1).stderr)  # its result is longer
        self.reload(pools(default=handler(["python3", "-c", "a = open(4, 'w', 1); a.write('\\n')\nfor job in open(3):"
                                           " a.write(job.replace('\"payload\"', '\"result\"', 1))"])))
        self.wpctl("reload", "--restart", "default")
        deepest = b"[" * 512 + b"]" * 512
        done = self.wpctl("map", "-k", input=b"\n".join([largest, b"[" + largest * 2 + b"]", deepest, b"[" + deepest + b"]", b"1"]), code=65)
        self.assertTrue(done.stdout == b"\n".join([largest, deepest, b"1\n"]))
        self.assertRegex(done.stderr, r"line 2 .*16 MiB.*\n.*line 4 .*512 deep")
        client = self.connect()
        client.socket.sendall(b'{"method":"io.wpd.Manager.Submit","parameters":{"payload":[' + deepest + b"]}}\0")
        self.assertIn("512 deep", client.receive()["parameters"]["message"])

    def test_an_error_fails_the_job_and_keeps_the_handler(self):
        self.start_puppet("max_workers = 1;")
        pid, _ = self.ask("1")
        self.assertIn("failed: no \\x1b image", self.wpctl("run", "--payload", do("answer = {'error': 'no \\x1b image'}"), code=1).stderr)
        job = self.give(do("answer = {'error': {'code': 7}}"))
        self.wpctl("wait", job, code=1)
        self.assert_fields(self.job(job), reason='{"code": 7}', attempts=1)
        self.assertEqual(self.wpctl("log", job).stdout, b"")
        self.assertEqual(self.mapped([1, do("answer = {'error': 'x'}"), do("answer = {}"), do("answer = {'error': None, 'result': 4}")], code=1),
                         [[pid, 1], None, 4])

    def test_each_pool_takes_only_its_own_kind(self):
        self.start("resources = { gpu = { slots = 1; }; };" + pools(echo=handler(ECHO)))
        for words, code, advice in [(["submit", "--payload", "1"], 64, "no handler"), (["map"], 64, "no handler"),
                                    (["run", "-p", "echo", "true"], 64, "--payload"), (["map", "-p", "echo", "true"], 64, "JSON Lines"),
                                    (["submit", "--payload", "1", "true"], 64, "not both"), (["map", "--text", "true"], 64, "not both"),
                                    (["submit", "-p", "echo", "--need", "gpu", "--payload", "1"], 64, "for life"),
                                    (["submit", "-p", "echo", "--payload", "a.png"], 65, "quotes"),
                                    (["reload", "--restart", "default"], 64, "no handler")]:
            self.assertIn(advice, self.wpctl(*words, code=code).stderr)
        self.assertEqual(self.jobs(), [])

    def test_a_flood_keeps_each_job_its_own_payload_and_result(self):
        self.start_puppet("max_workers = 2;")
        payloads = [do("answer = {'error': 'odd one'}") if n % 4001 == 4000 else n for n in range(20000)]
        results = self.mapped(payloads, code=1)
        self.assertEqual([value for _, value in results], [n for n in payloads if isinstance(n, int)])
        self.assertEqual(sorted(self.seen()), list(range(1, 20001)))
        self.stop()
        self.start()
        self.assertEqual([job["result"] for job in self.jobs("--state", "succeeded")], results)
        self.assertEqual([job["id"] for job in self.jobs("--state", "failed")], [4001, 8002, 12003, 16004])
        self.assert_columns(self.jobs(777, 19999), payload=[776, 19998], attempts=[1, 1])

    def test_results_behind_a_slow_job_wait_in_the_store(self):
        self.start_puppet("max_workers = 2; prefetch = 1;")
        gate = self.gate()
        (self.dir / "in").write_bytes(lines([do(f"await_gate('{gate.file.name}')")] + [json.dumps(f"{n}" * 100000) for n in range(120)]))
        with open(self.dir / "in") as input:
            run = self.spawn("map", "-k", stdin=input)
        until(lambda: self.pool()["counters"]["succeeded"] == 120)
        gate.open()
        self.assertTrue([json.loads(line)[1] for line in self.finish(run).stdout.splitlines()[1:]] == [f"{n}" * 100000 for n in range(120)])

    @slow
    @not_with_thread_sanitizer
    def test_many_clients_with_large_payloads_take_turns(self):
        self.start_puppet("max_workers = 2;")
        self.wpctl("pause")
        (self.dir / "large").write_text(do("answer = {'result': 1} #" + "x" * (15 * MIB)) + "\n")
        clients = []
        for words in [["map"], ["run", "--payload", "-"]] * 7:
            with open(self.dir / "large") as large:
                clients.append(self.spawn(*words, stdin=large))
        until(lambda: self.pool()["queued"] == len(clients))
        self.wpctl("resume")
        self.assertEqual([self.finish(client).stdout for client in clients], [b"1\n"] * len(clients))

    def test_a_run_that_is_stopped_gets_its_large_result_all_the_same(self):
        self.start(pools(default=handler(ECHO)))
        self.wpctl("pause")
        large, clients = json.dumps("x" * (15 * MIB)) + "\n", []
        (self.dir / "large").write_text(large)
        for _ in range(3):
            with open(self.dir / "large") as payload:
                clients.append(self.spawn("run", "--payload", "-", stdin=payload))
            self.assertIn(b"paused", clients[-1].stderr.readline())
            clients[-1].send_signal(signal.SIGSTOP)
        self.wpctl("resume")
        until(lambda: "large calls wait" in self.attention())
        for client in clients:
            client.send_signal(signal.SIGCONT)
        for client in clients:
            self.assertTrue(self.finish(client).stdout.decode() == large)

    def test_blocked_submitters_and_maps_all_wait_and_a_job_that_makes_room_is_heard(self):
        self.start(pools(default=self.puppet('max_workers = 1; queue_size = 1; on_full = "block";'),
                         parked=handler(ECHO) + "max_workers = 0;"))
        (self.dir / "large").write_text(do("answer = {'result': 1} #" + "x" * (15 * MIB)) + "\n")
        nested = "subprocess.run('wpctl submit -p parked --payload - <large', shell=True, check=True)"
        first, gate = self.blocked_job(then=nested)
        self.give("0")
        clients = []
        for words in [["submit", "--payload", "-"], ["map"]] * 3:
            with open(self.dir / "large") as large:
                clients.append(self.spawn(*words, stdin=large))
        until(lambda: "large calls wait" in self.attention())
        gate.open()
        self.wpctl("wait", first)
        for client in clients:
            self.finish(client)
        self.assertEqual(self.pool()["counters"]["submitted"], 8)

    def test_a_result_past_log_max_is_lost_whole_and_says_so(self):
        self.start(pools(default=handler(ECHO) + "log_max = 10;"))
        done = self.wpctl("map", "-k", input=b'1\n"more than ten bytes"\n3\n', code=74)
        self.assertEqual(done.stdout, b"1\n3\n")
        self.assertIn("log_max", done.stderr)


class Examples(Handling):
    def start_example(self, *words):
        self.start(pools(default=handler(words)))

    def test_python_and_the_client(self):
        self.start_example("python3", ROOT / "etc/examples/checksum.py")
        (self.dir / "é").write_text("abc")
        expected = {"path": f"{self.dir}/é", "size": 3, "sha256": hashlib.sha256(b"abc").hexdigest()}
        self.assertEqual(self.mapped([self.dir / "é", self.dir / "none"], "--text", code=1), [expected])
        client = ROOT / "etc/examples/client.py"
        self.assertEqual(json.loads(self.wpctl("default", json.dumps(expected["path"]), program=client).stdout), expected)
        self.assertIn("must be a path", self.wpctl("default", "7", program=client, code=1).stderr)

    def test_node(self):
        self.start_example("node", ROOT / "etc/examples/compress.js")
        (self.dir / "site.css").write_text("a { color: red }\n" * 1000)
        [result] = self.mapped([self.dir / "none", self.dir / "site.css"], "--text", code=1)
        unpack = "process.stdout.write(zlib.brotliDecompressSync(fs.readFileSync(process.argv[1])))"
        self.assertEqual(subprocess.check_output(["node", "-e", unpack, result["path"]]), (self.dir / "site.css").read_bytes())

    def test_shell(self):
        self.start_example(ROOT / "etc/examples/disk-usage.sh")
        place = self.dir / '$(a) "b\\n'
        place.mkdir()
        (place / "file").write_bytes(b"x" * MIB)
        size = int(subprocess.check_output(["du", "-sk", place]).split()[0])
        self.assertEqual(self.mapped([place, "-none"], "--text", code=1), [{"path": str(place), "kibibytes": size}])

    def test_c(self):
        self.start_example(BUILD / "examples/primes")
        self.assertEqual(self.mapped([90, 1, '"x"', -4, 2 ** 64, 2 ** 64 - 1], code=1), [[2, 3, 3, 5], [], [3, 5, 17, 257, 641, 65537, 6700417]])

    def test_the_handler_in_the_readme(self):
        (self.dir / "words.py").write_text((ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0])
        self.start(pools(default=served(self.dir / "words.py")))
        self.assertEqual(self.mapped(["two words"], "--text"), [2])
