"""docs/recipes.md, with stand-ins for the programs that it names."""

import collections
import hashlib
import http.server
import json
import os
import re
import threading
import time

from handling import ME, PACKAGE, handler, served
from harness import ROOT, DaemonTest, pools, until
from recipes import recipe

REAL_TIME = "REAL_TIME" in os.environ  # has the webhooks take their 40 seconds


class Api(http.server.ThreadingHTTPServer):
    """It takes 25 calls in any window, and never answers the first call for an event in `hanging`."""

    request_queue_size = 128

    class Call(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            api, event = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with api.lock:
                now = time.monotonic()
                wait = api.times[-25] + api.window - now if len(api.times) >= 25 else 0
                hangs = event in api.hanging and event not in api.taken
                (api.refused if wait > 0 else api.taken).append(event)
                api.times += [] if wait > 0 else [now]
                api.keys.add((event, self.headers["Idempotency-Key"]))
            if hangs and wait <= 0:
                self.rfile.read()
                return
            self.send_response(429 if wait > 0 else 204)
            self.send_header("Retry-After", f"{wait + 0.001:.3f}")
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self, window, hanging):
        super().__init__(("127.0.0.1", 0), self.Call)
        self.window, self.hanging, self.lock = window, hanging, threading.Lock()
        self.times, self.taken, self.refused, self.keys = [], [], [], set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Recipes(DaemonTest):
    def program(self, name, script):
        (self.dir / "bin").mkdir(exist_ok=True)
        (self.dir / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.dir / "bin" / name).chmod(0o755)

    def follow(self, block):
        return self.wpctl("-ec", block, program="sh", env={**self.env, "PATH": f"{self.dir}/bin:{self.env['PATH']}"})

    def test_share_two_gpus(self):
        config, commands = recipe("Share two GPUs")
        self.program("train", 'mkdir "gpu-$CUDA_VISIBLE_DEVICES" && echo "$CUDA_VISIBLE_DEVICES $*" && rmdir "gpu-$CUDA_VISIBLE_DEVICES"')
        self.start(config)
        self.assertEqual(self.follow(commands).stdout, b"sweep\n0,1 --rate 0.01 --batch 128\n")
        self.assertRegex(self.wpctl("log", "--label", "sweep").stdout.decode(),
                         r"^[01] --rate 0.1 --batch 32\n[01] --rate 0.1 --batch 64\n[01] --rate 0.01 --batch 32\n[01] --rate 0.01 --batch 64\n$")

    def test_convert_a_folder(self):
        convert, retry = recipe("Convert a folder")
        self.program("flac", 'echo "$5" >>tried; [ -s "$5" ] && cp "$5" "$4"')
        (self.dir / "a b.wav").write_text("la")
        (self.dir / "bad.wav").touch()
        self.start()
        self.assertEqual(self.follow(convert).stdout, b"./bad.wav\n")
        (self.dir / "bad.wav").write_text("lo")
        self.follow(retry)
        self.assertEqual([(self.dir / name).read_text() for name in ("a b.flac", "bad.flac")], ["la", "lo"])
        self.assertEqual(sorted((self.dir / "tried").read_text().splitlines()), ["./a b.wav", "./bad.wav", "./bad.wav"])

    def test_a_map_followed_by_a_reduce(self):
        [script] = recipe("A map followed")
        for name, lines in ("a b.txt", 2), ("c.txt", 3):
            (self.dir / name).write_text("x\n" * lines)
        self.start()
        self.wpctl("wait", self.follow(script).stdout.split()[-1].decode())
        self.assertEqual((self.dir / "total").read_text(), "5\n")

    def test_coming_from_gnu_parallel(self):
        self.start()
        for block in recipe("Coming from GNU parallel"):
            script = "".join(re.findall(r"^\$ (.*\n)", block, re.M))
            self.assertEqual(self.wpctl("-ec", script, program="bash").stdout.decode(), re.sub(r"^\$ .*\n", "", block, flags=re.M))

    def test_be_told_when_jobs_end(self):
        one, many = recipe("Be told")
        self.program("mail", '{ echo "$3: $2"; cat; } >>mailbox')
        self.program("make-backup", "echo no space >&2; false")
        self.program("flac", '[ -s "$2" ]')
        (self.dir / "good.wav").write_text("la")
        self.start(pools(default='retry_delay = "1ms";'))

        def mail_after(block, scripts):
            self.follow(block)
            until(lambda: [job["state"] for job in self.jobs() if job["pool"] != "default"] == ["succeeded"] * scripts)
            return (self.dir / "mailbox").read_text()

        first = mail_after(one, 1)
        self.assertEqual(first, "ann: job 1 failed\nno space\n")
        self.assertEqual(mail_after(many, 2), first)
        (self.dir / "bad.wav").touch()
        self.assertEqual(mail_after(many, 3), first + "ann: music: 1 succeeded, 1 did not\nbad.wav\n")

    def test_a_web_application(self):
        config, commands = recipe("Background jobs")
        (self.dir / "1841").write_text("abc")
        self.start(config.replace("/srv/app", f"{ROOT}/etc/examples").replace("www-data", ME))
        for _ in range(2):
            self.assertIn(hashlib.sha256(b"abc").hexdigest().encode(), self.follow(commands.replace("/srv/uploads", str(self.dir))).stdout)
        self.assertEqual(self.states(), ["succeeded"])
        self.wpctl("reload", "--restart", "checksum")

    def send_webhooks(self, in_node):
        """Event n is for customer n % 40."""
        config, program, application = recipe("Webhooks")
        api = Api(5 if REAL_TIME else 0.1, hanging={3, 17, 44})
        self.addCleanup(api.server_close)
        self.addCleanup(api.shutdown)
        if not REAL_TIME:
            config = config.replace("5.2s", "130ms").replace('"1s"', '"10ms"').replace('"10s"', '"1s"' if in_node else '"1h"')
            program = program.replace("timeout=5", "timeout=1")
        (self.dir / "webhooks.py").write_text(program)
        ours = handler(["node", ROOT / "etc/examples/webhooks.js"]) if in_node else served(self.dir / "webhooks.py")
        self.start(config.replace(handler(["python3", "/srv/app/webhooks.py"], "www-data"), ours))
        application += f"for n in range(200): notify(f'customer-{{n % 40}}', 'http://127.0.0.1:{api.server_port}/', n)"
        self.wpctl("-BSc", application, program="python3", env={**self.env, "PYTHONPATH": PACKAGE})
        self.wpctl("wait", *range(1, 201))

        for customer in range(40):
            events = [event for event in api.taken if event % 40 == customer]
            self.assertEqual((events, len(set(events))), (sorted(events), 5))
        self.assertEqual((len(api.keys), len({key for _, key in api.keys})), (200, 200))

        # On a busy machine, scaled down, a call may also time out by itself or arrive too soon after an earlier one.
        timeouts = collections.Counter(job["payload"]["event"] for job in self.jobs() for attempt in job.get("history", [])
                                       if attempt["state"] == "timed_out" or "timed out" in attempt["reason"])
        repeats = collections.Counter(api.taken) - collections.Counter(range(200))
        self.assertEqual((repeats - timeouts, api.hanging - set(repeats)), ({}, set()))
        if REAL_TIME:
            self.assertEqual((repeats, api.refused), (dict.fromkeys(api.hanging, 1), []))

    def test_webhooks_in_python(self):
        self.send_webhooks(in_node=False)

    def test_webhooks_in_node(self):
        self.send_webhooks(in_node=True)
