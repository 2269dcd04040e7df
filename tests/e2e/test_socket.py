"""The socket, as other programs see it."""

import base64
import concurrent.futures
import contextlib
import json
import os
import re
import socket
import struct
import threading

from handling import ECHO, handler
from harness import MIB, ROOT, SANITIZED, DaemonTest, not_with_thread_sanitizer, pools, slow, until

SERVICE = "org.varlink.service"


class Protocol(DaemonTest):
    def error_of(self, method, **parameters):
        client = self.connect()
        client.send(method, **parameters)
        return client.receive().get("error")

    def test_null_is_as_good_as_absent(self):
        self.start()
        client = self.connect()
        client.socket.sendall(b'{"method":"io.wpd.Manager.Status","parameters":null,"more":null,"oneway":null}\0')
        self.assertIn("pools", client.receive()["parameters"])

    def test_the_description_names_exactly_what_is_served(self):
        self.start()
        self.assertEqual(self.call(f"{SERVICE}.GetInfo")["interfaces"], [SERVICE, "io.wpd.Manager"])
        text = self.call(f"{SERVICE}.GetInterfaceDescription", interface="io.wpd.Manager")["description"]
        served = re.findall(r'INTERFACE "\.(\w+)", method_', (ROOT / "daemon/methods/methods.c").read_text())
        errors = re.findall(r'INTERFACE "\.(\w+)"', (ROOT / "daemon/proto/errors.c").read_text())
        self.assertEqual(sorted(re.findall(r"^method (\w+)", text, re.M)), sorted(served))
        self.assertEqual(sorted(re.findall(r"^error (\w+)", text, re.M)), sorted(errors))
        self.wpctl("map", "echo", input=b"x\n")
        fields = re.findall(r"^  (\w+):", text.split("type Job (")[1].split("\n)")[0], re.M)
        self.assertLessEqual(set(self.call("List", ids=[1], output=True)["jobs"][0]), set(fields))

    def test_mistakes_get_the_standard_errors(self):
        self.start()
        self.assertEqual(self.error_of("Nothing"), f"{SERVICE}.MethodNotFound")
        self.assertEqual(self.error_of("org.example.Thing"), f"{SERVICE}.InterfaceNotFound")
        self.assertEqual(self.error_of("Follow", batch=1), f"{SERVICE}.ExpectedMore")
        for parameters in {}, {"argv": "true"}, {"argv": ["a\0b"]}, {"argv": [{"base64": "!"}]}, \
                {"argv": ["true"], "uid": 0}, {"argv": ["true"], "directory": "here"}, {"argv": ["x" * (1 << 17)]}:
            self.assertEqual(self.error_of("Submit", **parameters), f"{SERVICE}.InvalidParameter")
        self.assertEqual(self.error_of("Submit", argv=[]), "io.wpd.Manager.BadCommand")
        self.assertEqual(self.jobs(), [])

    def test_calls_sent_together_are_answered_in_order_after_a_half_close(self):
        self.start()
        client = self.connect()
        client.send("Submit", argv=["head", "-c", "300000", "/dev/zero"])
        client.send("Wait", ids=[1])
        client.send("ReadOutput", id=1, stdout_offset=299990)
        client.socket.shutdown(socket.SHUT_WR)
        submitted, ended, output = (client.receive()["parameters"] for _ in range(3))
        self.assertEqual(submitted["id"], 1)
        self.assertEqual(ended["jobs"][0]["state"], "succeeded")
        self.assertEqual(base64.b64decode(output["stdout"]["data"]["base64"]), bytes(10))

    def test_following_resumes_from_a_sequence_number(self):
        self.start(pools(default="max_workers = 1;"))
        feed, follower = self.connect(), self.connect()
        batch = feed.call("OpenBatch", argv=["echo"])["batch"]
        feed.call("AddItems", items=["a", "b"])
        self.wpctl("wait", 1, 2)
        sequence = follower.call("Follow", more=True, batch=batch)["sequence"]
        feed.call("AddItems", items=["c"], last=True)
        self.wpctl("wait", 3)
        page = self.call("Follow", more=True, batch=batch, after=sequence)
        self.assertEqual([outcome["stdout"] for outcome in page["outcomes"]], ["c\n"])
        self.assertEqual(page["input"], "complete")

    def test_each_method_answers_as_it_is_declared(self):
        """The client checks each reply. Here every method gets to make one, with much in it."""
        self.start('resources = { gpu = { slots = ["a"]; }; };' + pools(default="retry_delay = 0;", warm=handler(ECHO)))
        client, other, gate, answered = self.connect(), self.connect(), self.gate(), set()

        def call(method, more=False, on=client, **parameters):
            on.send(method, more, **parameters)
            reply = on.receive()
            self.assertNotIn("error", reply)
            answered.add(method)
            return reply["parameters"]

        call("Events", more=True, on=(events := self.connect()))
        job = call("Submit", argv=gate.command, need=["gpu"], label="l", key="k", timeout="1h")["id"]
        self.running(job)
        call("Status"), call("List"), call("Signal", id=job, signal=18), call("Prioritize", ids=[job], priority=1)
        call("Edit", ids=[job], timeout="2h"), call("PauseJobs", ids=[job], paused=False), call("SignalJobs", ids=[job], signal=18)
        self.assertEqual(call("FindLast")["id"], job)
        self.assertEqual(call("Wait", more=True, on=other, label="l"), {"ids": [[job, job]]})
        call("SetPaused", paused=False), call("Resize", change=1), call("Reload"), call("Restart", pool="warm")
        gate.open()
        other.receive(), events.receive()
        call("Run", more=True, on=other, pool="warm", payload=1), other.receive()
        call("Attach", more=True, on=other, id=2), other.receive()
        batch = call("OpenBatch", argv=["sh", "-c", "head -c 20000 /dev/zero; echo >&2; exit $0"], retries=1)["batch"]
        call("AddItems", items=["1"], last=True)
        skipped = call("Submit", argv=["true"], after=[3])["id"]
        call("Wait", ids=[3, skipped])
        outcome, = call("Follow", more=True, batch=batch)["outcomes"]
        call("ReadOutcome", id=3, sequence=outcome["sequence"]), call("ReadOutput", id=3, attempt=1)
        call("Backup", directory=str(self.dir / "backup"))
        call("List", all=True, output=True), call("Retry", ids=[skipped]), call("Cancel", ids=[3]), call("Clean", all=True)
        description = client.call("org.varlink.service.GetInterfaceDescription", interface="io.wpd.Manager")["description"]
        call("RestartDaemon")
        self.assertEqual(answered, set(re.findall(r"^method (\w+)", description, re.M)))

    def test_the_manuals_example_works(self):
        self.start()
        example = re.search(r"```python\n(.*?)```", (ROOT / "docs/socket.md").read_text(), re.S)[1]
        self.assertEqual(self.wpctl("-c", example, program="python3").stdout, b"succeeded hello\n\n")


class BadClients(DaemonTest):
    def test_garbage_gets_an_error_and_a_closed_connection(self):
        self.start()
        for garbage in b"GET / HTTP/1.1\r\n\0", b"\0", b"[]\0", b'{"method":7}\0', b"[" * 100000 + b"\0", \
                b'{"method":"a.B","parameters":[]}\0', b"[" + b"{}," * 2000000 + b"{}]\0", b"x" * (19 * MIB):
            client = self.connect()
            with contextlib.suppress(BrokenPipeError):
                client.socket.sendall(garbage)
            self.assertEqual(client.receive()["error"], "io.wpd.Manager.BadInput")
            self.assertRaises(ConnectionResetError, client.receive)
        self.wpctl("run", "true")

    def send_in_background(self, client, data):
        def send():
            with contextlib.suppress(OSError):
                client.socket.sendall(data)

        sender = threading.Thread(target=send)
        sender.start()
        self.addCleanup(sender.join)
        self.addCleanup(client.socket.shutdown, socket.SHUT_RDWR)

    def await_push_back(self):
        until(lambda: "large calls wait" in self.attention())

    def test_half_messages_hold_nobody_up_and_memory_is_bounded(self):
        self.start()
        self.connect().socket.sendall(b'{"method": "io.wpd.Manager.Sub')
        half = b'{"method": "' + b"x" * (16 * MIB)
        for _ in range(32):
            self.send_in_background(self.connect(), half)
        until(lambda: self.memory() > 60 * MIB)
        self.wpctl("run", "true")
        self.assertLess(self.memory(), 450 * MIB if SANITIZED else 150 * MIB)

    @slow
    @not_with_thread_sanitizer
    def test_a_client_that_never_reads_costs_a_page(self):
        self.start(pools(default="max_workers = 0;"))
        self.wpctl("map", "--detach", "true", input=(b"x" * 4000 + b"\n") * 5000)
        self.wpctl("cancel", "--state", "queued")
        self.jobs()
        before = self.memory()
        for _ in range(5):
            self.connect().send("List", more=True, all=True)
            self.connect().send("Follow", more=True, batch=1)
        flooder = self.connect().socket
        flooder.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                flooder.send(b'{"method":"io.wpd.Manager.Status"}\0' * 1000)
        self.assertEqual(len(self.jobs()), 5000)
        self.assertLess(self.memory() - before, 60 * MIB)

    def test_a_crowd_with_large_calls_is_served(self):
        self.start(pools(default=handler(ECHO) + "max_workers = 0;"))
        crowd = [self.connect() for _ in range(400)]
        with concurrent.futures.ThreadPoolExecutor(len(crowd)) as threads:
            ids = list(threads.map(lambda client: client.call("Submit", payload="x" * 400000)["id"], crowd))
        self.assertEqual(sorted(ids), list(range(1, 401)))

    @not_with_thread_sanitizer
    def test_large_replies_wait_until_others_have_been_read(self):
        self.start(pools(default=handler(ECHO) + "max_workers = 0;"))
        job = self.call("Submit", payload="x" * (15 * MIB))["id"]
        readers = [self.connect() for _ in range(16)]
        for reader in readers:
            reader.send("List", more=True, ids=[job])
        self.await_push_back()
        self.assertEqual(self.job(job)["state"], "queued")  # as a client does while it leaves a stream unread
        self.assertLess(self.memory(), 450 * MIB if SANITIZED else 200 * MIB)
        with concurrent.futures.ThreadPoolExecutor(len(readers)) as threads:
            sizes = threads.map(lambda reader: len(reader.receive()["parameters"]["jobs"][0]["payload"]), readers)
            self.assertEqual(list(sizes), [15 * MIB] * len(readers))

    def test_clients_that_leave_take_their_descriptors_along(self):
        self.start(pools(default="max_workers = 0;"))
        job = self.submit("true")

        def descriptors():
            found = set()
            for entry in os.scandir(f"/proc/{self.daemon.pid}/fd"):
                with contextlib.suppress(FileNotFoundError):  # it has just been closed
                    found.add(os.readlink(entry))
            return found

        before = descriptors()
        for method, parameters in ("Wait", {"ids": [job]}), ("ReadOutput", {"id": job, "wait": True}), ("OpenBatch", {"argv": ["x"]}):
            client = self.connect()
            client.send(method, **parameters)
            socket.send_fds(client.socket, [b" "], [0, 1, 2] * 3)
            self.call("List")
            client.close()
        until(lambda: descriptors() <= before)

    def test_a_descriptor_that_is_slow_to_close_holds_nobody_up(self):
        self.start()
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as slow:
            slow.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 1000))
            slow.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    slow.send(bytes(MIB))
            client = self.connect()
            socket.send_fds(client.socket, [b" "], [slow.fileno()])
            slow.close()
            client.call("Status")
            self.wpctl("run", "true")

    def test_calls_that_wait_count_against_the_limit_on_memory_and_lose_nothing(self):
        self.start(pools(default="max_workers = 0;"))
        self.submit("--label", "awaited", "true")
        call = {"method": "io.wpd.Manager.Wait", "parameters": {"label": "awaited"}, "ballast": [{}] * 30000}
        waiters = [self.connect() for _ in range(20)]
        for waiter in waiters:
            self.send_in_background(waiter, json.dumps(call).encode() + b"\0")
        self.await_push_back()
        self.wpctl("add")
        self.assertEqual([waiter.receive()["parameters"]["total"] for waiter in waiters], [1] * 20)

    @slow
    @not_with_thread_sanitizer
    def test_queued_runs_with_long_commands_harm_no_other(self):
        self.start(pools(default="max_workers = 1;"))
        gate = self.gate()
        runs = [self.spawn("run", *gate.command, *["x" * 100000] * 10) for _ in range(91)]
        until(lambda: self.pool()["queued"] == 90)
        gate.open()
        for run in runs:
            self.finish(run)
