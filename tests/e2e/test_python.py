"""The Python package: its handlers under a real daemon, its clients, and docs/python.md."""

import asyncio
import concurrent.futures
import contextlib
import datetime
import pickle
import re
import socket
import sys
import threading

from handling import PACKAGE, Handling, do, lines, served
from harness import MIB, PATIENCE, ROOT, pools, until

sys.path.append(str(PACKAGE))
import wpd

# A payload with the member "do" is an expression. Any other is its own result.
PROGRAM = """
import asyncio, ctypes, os, sys, threading, time, wpd

def throw(error):
    raise error

def plain(job):
    with open("seen", "a") as seen:
        seen.write(f"{job.id}\\n")
    return eval(job.payload["do"]) if isinstance(job.payload, dict) else job.payload

async def task(job):
    return await result if hasattr(result := plain(job), "__await__") else result

def batch(jobs):
    return [result if isinstance(result := plain(job), Exception) else [len(jobs), result] for job in jobs]

three = threading.Barrier(3)
"""


class Package(Handling):
    def serve(self, arguments, settings=""):
        (self.dir / "served.py").write_text(f"{PROGRAM}\nwpd.serve({arguments})")
        self.start(pools(default=served("served.py") + f'directory = "{self.dir}"; max_workers = 1; retry_delay = "1ms";' + settings,
                         commands=""))
        self.client = wpd.Client(self.socket, reconnect=PATIENCE)

    def evaluate(self, *expressions, **options):
        return self.client.map([{"do": expression} for expression in expressions], return_exceptions=True, **options)

    def check_outcomes(self):
        text = "é\u2028\n\"y\" " * 20000
        self.assertEqual(self.client.map([None, text, [{"context": 1}], 2 ** 70]), [None, text, [{"context": 1}], 2 ** 70])
        *failed, again, context = self.evaluate(
            "1 / 0", "float('nan')", "b''", "throw(OSError('\\udc80'))", "throw(wpd.Reject('no'))",
            "job.attempt if job.attempt > 3 else throw(wpd.RetryAfter(0.001, throttle=True))",
            "[job.id, job.context.group, job.context.deliveries]", retries=1, group=',"context":{')
        for error, reason in zip(failed, ['(?s)^Traceback.*in plain.*ZeroDivisionError', "not JSON", "bytes", "OSError", "^no$"]):
            self.assertRegex(error.reason, reason)
        self.assertEqual([self.job(error.id)["attempts"] for error in failed], [2, 2, 2, 2, 1])
        self.assertEqual((again, context), (4, [11, ',"context":{', 1]))
        self.assertIn("digits", self.wpctl("run", "--payload", "9" * 5000, code=1).stderr)
        noted = self.wpctl("run", "--payload", do("[job.log(['é']), job.progress(0.5, 'half'), job.progress(1)]"))
        self.assertEqual((noted.stdout, noted.stderr), (b"[null,null,null]\n", "['é']\n"))
        self.assertEqual(self.pool()["counters"]["replaced"], 0)


class Handlers(Package):
    def test_in_turn_no_answer_waits_for_a_job_that_holds_the_gil_or_crashes(self):
        self.serve("plain", "prefetch = 8;")
        self.check_outcomes()
        for last in "ctypes.PyDLL(None).pause()", "os._exit(3)":
            self.wpctl("pause")
            self.wpctl("map", "--detach", "--label", last, input=lines([1, 2, 3, do(last)]))
            self.wpctl("resume")
            until(lambda: self.states("--label", last)[:3] == ["succeeded"] * 3)
            self.assertEqual([self.seen().count(job["id"]) for job in self.jobs("--label", last)[:3]], [1, 1, 1])
            self.client.cancel(label=last)

    def test_threads(self):
        self.serve("plain", "concurrency = 3;")
        self.check_outcomes()
        self.assertEqual(sorted(self.evaluate(*["three.wait()"] * 3)), [0, 1, 2])
        self.assertIn("SystemExit", self.evaluate("sys.exit(1)")[0].reason)
        self.assertEqual(self.evaluate(*["three.wait() * 0 + wpd.Client().run(payload=5)"] * 3), [5] * 3)

    def test_tasks_are_cancelled_one_by_one(self):
        self.serve("task", "concurrency = 500;")
        self.check_outcomes()
        pids, other = self.handlers(1), self.give(do("asyncio.sleep(1000)"))
        self.assertEqual({error.state for error in self.evaluate(*["asyncio.sleep(1000)"] * 300, timeout=0.05)}, {"timed_out"})
        self.assertEqual((self.handlers(1), self.job(other)["state"], self.client.cancel(other)), (pids, "running", 1))
        self.assertIn("CancelledError", self.evaluate("throw(asyncio.CancelledError())")[0].reason)

    def test_prefetched_tasks_run_in_turn(self):
        self.serve("task", "prefetch = 8;")
        self.assertEqual(self.evaluate(*[f"asyncio.sleep({n % 2 / 500}, {n})" for n in range(20)]), list(range(20)))
        self.assertEqual(self.seen(), list(range(1, 21)))

    def test_batches(self):
        self.serve("batch, batch=True", "concurrency = 10;")
        results = self.evaluate("wpd.Reject('no')", "b''", *map(str, range(40)))
        self.assertEqual([error.state for error in results[:2]], ["failed"] * 2)
        self.assertEqual([result for _, result in results[2:]], list(range(40)))
        self.assertIn(max(size for size, _ in results[2:]), range(2, 11))
        self.assertIn("ZeroDivisionError", self.evaluate("1 / 0")[0].reason)
        self.assertEqual([result for _, result in self.mapped([1, "9" * 5000, 3], code=1)], [1, 3])


class Clients(Package):
    def test_a_start_time_and_a_script_for_the_end(self):
        self.serve("task")
        later = self.client.submit(payload=1, at=datetime.datetime(2100, 1, 1, tzinfo=datetime.timezone.utc),
                                   on_end='echo "$A $WPD_STATE" >told', environment={"A": "a"}, directory=self.dir)
        self.assertRegex(self.wpctl("show", later).stdout, rb"Due: +\w+ 2(099|100)-")
        self.client.cancel(later)
        until(lambda: (self.dir / "told").exists() and (self.dir / "told").read_text() == "a cancelled\n")

    def test_commands_errors_and_interruptions(self):
        self.serve("task", "concurrency = 10;")
        client, commands = self.client, {"pool": "commands"}
        self.assertEqual(client.run('printf "$A $PWD \\377"', shell=True, environment={"A": "a"}, directory=self.dir, **commands),
                         f"a {self.dir} ".encode() + b"\xff")
        self.assertEqual(client.map([b"1", str(MIB)], ["head", "/dev/zero", "-c"], **commands), [b"\0", bytes(MIB)])
        self.assertEqual((client.map([]), client.cancel()), ([], 0))
        for _ in range(2):
            self.assertEqual((client.run(payload=1, key="one"), client.map([1, 2], key="two")), (1, [1, 2]))
        self.assertEqual(len(self.seen()), 3)
        with self.assertRaises(wpd.JobFailed) as failure:
            client.map(["0", "3"], ["sh", "-c", 'exit "$0"'], **commands)
        self.assertEqual(pickle.loads(pickle.dumps(failure.exception)).job["exit_code"], 3)
        self.assertRaisesRegex(wpd.Error, "colour", client.submit, payload=1, colour="red")
        self.assertRaises(ValueError, client.submit, payload=float("nan"))
        self.assertRaises(wpd.Unavailable, wpd.Client(self.dir / "none/wpd.sock").submit, payload=1)
        self.assertRaises(wpd.Unavailable, wpd.Client(self.dir / "wpd.sock", reconnect=0.01).submit, payload=1)
        self.assertRaises(TimeoutError, client.wait, client.submit(payload=1, delay="1h"), timeout=0.01)

        async def interrupt(client, hang={"do": "asyncio.sleep(1000)"}):
            ids = await asyncio.gather(*(client.submit(payload=n) for n in range(300)))
            self.assertEqual(await client.wait(ids[-1]), 299)
            calls = asyncio.gather(client.run(payload=hang, label="l"), client.map([hang], label="l"),
                                   client.run(["sleep", "1000"], label="l", **commands), return_exceptions=True)
            await asyncio.to_thread(until, lambda: [job["state"] for job in self.jobs() if job["label"] == "l"] == ["running"] * 3)
            calls.cancel()
            await asyncio.wait([calls])
            calls.exception()

        asyncio.run(interrupt(wpd.AsyncClient(self.socket)))
        until(lambda: self.states("--label", "l") == ["cancelled"] * 3)

    def test_threads_that_share_a_client_ride_out_restarts_and_crashes(self):
        self.serve("plain")
        over = threading.Event()

        def numbers(name):
            for n in range(10 ** 9):
                if over.wait(0.0005):
                    return
                yield f"{name} {n}"

        works = {"submit": lambda items: [self.client.wait(self.client.submit(payload=item)) for item in items],
                 "run": lambda items: [self.client.run(payload=item) for item in items], "map": self.client.map}
        with concurrent.futures.ThreadPoolExecutor() as threads, contextlib.ExitStack() as stack:
            stack.callback(over.set)
            futures = {name: threads.submit(work, numbers(name)) for name, work in works.items()}
            for outage in [self.restart, lambda: (self.crash(), self.start())] * 2:
                until(lambda: self.pool()["counters"]["submitted"] > 100)
                outage()
        results = [result for future in futures.values() for result in future.result()]
        self.assertEqual(results, [f"{name} {n}" for name, future in futures.items() for n in range(len(future.result()))])
        self.assertCountEqual([job["payload"] for job in self.jobs()], results)

    def test_a_restart_repeats_no_item_of_a_bundled_map_and_hides_no_difference_under_a_key(self):
        def with_restart(*parts):
            for part in parts:
                yield from part
                self.restart()

        self.start()
        self.client = wpd.Client(self.socket, reconnect=PATIENCE)
        long = [letter * 100000 for letter in "abcdef"]  # three of them fill a call
        script = ["sh", "-c", 'for item; do printf %.1s "$item"; done', "-"]
        self.assertEqual(b"".join(self.client.map(with_restart(long[:3], long[3:]), script, items_per_job=3)), b"abcdef")

        self.assertEqual(b"".join(self.client.map(long, script, key="k")), b"abcdef")
        self.assertEqual(b"".join(self.client.map(with_restart(long[:3], long[3:] + ["g"]), script, key="k")), b"abcdefg")
        with self.assertRaisesRegex(wpd.Error, "input is different"):
            self.client.map(with_restart(long[:3], long[:3] + ["g"]), script, key="k")

    def test_a_call_that_was_carried_out_but_not_answered_makes_no_second_job(self):
        def relay():
            """Passes calls on, but hangs up in place of the first answer to each method."""
            lost = set()
            with contextlib.suppress(OSError):
                while True:
                    threading.Thread(target=converse, args=[listener.accept()[0], lost], daemon=True).start()

        def converse(caller, lost):
            with caller, socket.socket(socket.AF_UNIX) as daemon, contextlib.suppress(OSError):
                daemon.connect(str(self.socket))
                while call := caller.recv(MIB):
                    daemon.sendall(call)
                    answer, method = daemon.recv(MIB), call.partition(b",")[0]
                    if method not in lost:
                        return lost.add(method)
                    caller.sendall(answer)
                    while b'"more":true' in call and (answer := daemon.recv(MIB)):
                        caller.sendall(answer)

        self.serve("plain")
        with socket.create_server(str(self.dir / "relay"), family=socket.AF_UNIX) as listener:
            threading.Thread(target=relay, daemon=True).start()
            client = wpd.Client(self.dir / "relay")
            self.assertEqual((client.wait(client.submit(payload="a")), client.map("bc")), ("a", ["b", "c"]))
            listener.shutdown(socket.SHUT_RDWR)
        self.assertEqual([job["payload"] for job in self.jobs()], ["a", "b", "c"])


class Manual(Handling):
    def test_its_examples_and_the_version(self):
        blocks = re.findall(r"^```\w*\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.S | re.M)
        _, words, _, lengths, test, client = blocks
        (self.dir / "words.py").write_text(words)
        (self.dir / "lengths.py").write_text("import wpd\n" + lengths)
        self.start(pools(default="", words=served(self.dir / "words.py"), lengths=served(self.dir / "lengths.py")))
        python = dict(program="python3", env={**self.env, "PYTHONPATH": PACKAGE})
        self.wpctl("-BSc", test + client, **python)
        self.assertEqual(self.mapped(['"abc"', '""'], "-p", "lengths", code=1), [3])
        self.assertIn("is a handler", self.wpctl("-BS", "words.py", code=1, **python).stderr)
        self.assertIn(f'version = "{self.call("Status")["version"]}"', (PACKAGE / "pyproject.toml").read_text())
