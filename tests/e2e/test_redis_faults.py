"""Every entry gets exactly one result, whatever breaks."""

import collections
import json
import os
import shutil
import subprocess

from harness import slow, until
from streaming import Streaming

QUICKLY = "--takeover", "1s"


class Faults(Streaming):
    def held_command(self, gate):
        return "--", "sh", "-c", f'echo "$1" >>started; {gate.script}; echo "$1"', "sh"

    def test_a_feeder_that_restarts_finds_its_jobs(self):
        self.start_redis()
        gate = self.gate()
        machine = self.machine("a", *self.held_command(gate), pool="max_workers = 2;").start()
        self.add(1), self.add(2)
        self.pids_in("started", 2)
        machine.feeder.kill()
        machine.feeder.wait()
        machine.words = "--", "echo", "a new command"
        machine.start_feeder()
        machine.call("Cancel", ids=[2])
        self.results(1)
        gate.open()
        results = self.results(2)
        self.assert_columns(results, state=["cancelled", "succeeded"])
        self.assertEqual([result.get("stdout") for result in results], [None, "1\n"])
        self.assertEqual(machine.states(), ["succeeded", "cancelled"])

    @slow
    def test_a_long_job_stays_with_its_machine_even_if_redis_is_away_for_longer(self):
        self.start_redis()
        gate = self.gate()
        self.machine("a", "--takeover", "3s", *self.held_command(gate)).start()
        self.add(1)
        self.pids_in("started", 1)
        other = self.machine("b", *QUICKLY, *self.held_command(gate)).start()
        self.server.kill()
        self.server.wait()
        self.finish(self.spawn(4, program="sleep"))  # the outage
        self.start_redis()
        back = int(self.redis("TIME")[0]) * 1000
        until(lambda: self.machines()["b"]["seen"] > back + 5000)
        gate.open()
        self.assertEqual([result["machine"] for result in self.results(1)], ["a"])
        self.assertEqual(other.states(), [])

    def test_keys_delays_and_retries_hold_through_kills(self):
        self.start_redis()
        pool = "max_workers = 2; retry_delay = 0;"
        a, b = (self.machine(name, "--takeover", "1s", pool=pool).start() for name in "ab")
        payload = json.dumps({"do": "answer = {'result': os.urandom(8).hex()} if job['attempt'] > 1 else {'error': 'first'}"})
        keys = {}
        for round, victim in enumerate((a.feeder, b.daemon, self.server)):
            for number in range(200):
                key = f"{round}-{number // 2}"
                keys[self.redis("XADD", "jobs", "*", "payload", payload, "key", key, "retries", 1, "delay", f"{number % 5}ms")] = key
            until(lambda: b"attempts:" + list(keys)[-100] in self.redis("HKEYS", "jobs:records") or
                  not self.redis("XRANGE", "jobs", list(keys)[-100], list(keys)[-100]))
            victim.kill()
            victim.wait()
            (a.start_feeder, b.start_daemon, self.start_redis)[round]()

        results = self.results(600)
        self.assertEqual(sorted(result["id"].encode() for result in results), sorted(keys))
        self.assertEqual({result["state"] for result in results}, {"succeeded"})
        self.assertEqual(len({(keys[result["id"].encode()], result["result"]) for result in results}), 300)
        self.assert_fields(self.status(), waiting=0, delayed=0, taken=0, dead=0)

    def test_a_job_that_was_interrupted_runs_again(self):
        self.start_redis()
        gate = self.gate()
        machine = self.machine("a", *self.held_command(gate)).start()
        self.add(1)
        self.pids_in("started", 1)
        machine.daemon.kill()
        machine.daemon.wait()
        self.end_orphans()
        machine.start_daemon()
        self.pids_in("started", 2)
        gate.open()
        self.assertEqual([result["state"] for result in self.results(1)], ["succeeded"])

    def test_an_entry_that_keeps_killing_its_machine_dies_alone(self):
        self.start_redis()
        poison, _ = self.add(666), self.add(1)
        killer, innocent = self.gate(), self.gate()
        script = f'echo "$1" >>started; if [ "$1" = 666 ]; then {killer.script}; else {innocent.script}; fi'
        for number in range(6):
            (self.dir / "started").write_text("")
            if number == 2:
                innocent.open()  # it has been lost twice too, and runs when a machine has no other suspect
            machine = self.machine(f"m{number}", *QUICKLY, "--", "sh", "-c", script, "sh", pool="max_workers = 2;").start()
            if number < 5:
                until(lambda: {666, 1 if number < 2 else 666} <= set(self.pids_in("started", 1)))
                machine.kill()
        self.assertEqual({result["id"] == poison: result["state"] for result in self.results(2)}, {True: "failed", False: "succeeded"})
        self.assertIn("lost 5 times", self.entries("jobs:dead")[0]["reason"])

    def namespace(self, *enter):
        """The words that run a program in a new network namespace."""
        holder = self.spawn(*enter[1:], "sh", "-c", "echo; exec cat", program=enter[0], stdin=subprocess.PIPE)
        self.assertEqual(holder.stdout.readline(), b"\n")
        return ["nsenter", "-t", str(holder.pid), "-U", "-n", "--preserve-credentials"]

    @slow
    def test_a_hundred_thousand_jobs_through_kills_a_restart_and_a_cut(self):
        program = shutil.which("ip", path="/usr/sbin:/usr/bin:/bin")
        if not program:
            self.skipTest("it needs iproute2; see `make deps-redis`")
        near = self.namespace("unshare", "-Urn")
        far = self.namespace(*near, "unshare", "-n")

        def ip(where, words):
            subprocess.run([*where, program, *words.split()], check=True)

        ip(near, f"link add name near type veth peer name far netns {far[2]}")
        for where, name, address in (near, "near", "10.0.0.1"), (far, "far", "10.0.0.2"):
            ip(where, f"address add {address}/24 dev {name}")
            ip(where, f"link set {name} up")
        settings = "--port", 6379, "--protected-mode", "no"
        self.start_redis(*settings, enter=near)
        a, b, c = (self.machine(name, "--takeover", "2s", pool="max_workers = 2;") for name in "abc")
        c.url, c.enter = "redis://10.0.0.1", far
        for machine in a, b, c:
            machine.start()
        with open(self.dir / "out", "w") as out:
            client = self.spawn_client("map", "-k", stdin=subprocess.PIPE, stdout=out)
        payloads = []

        def load(machine):
            """Adds jobs, and returns the gate at which that machine is stuck with some of them."""
            gate = self.gate()
            stuck = {"do": f"b'/{machine.name}/' in os.environb[b'WPD_SOCKET'] and os.system('touch {gate.file.name}.met; {gate.script}')"}
            for _ in range(10):
                more = [stuck if number % 100 == 50 else number for number in range(len(payloads), len(payloads) + 2500)]
                payloads.extend(more)
                client.stdin.write("".join(json.dumps(payload) + "\n" for payload in more).encode())
            client.stdin.flush()
            until(lambda: os.path.exists(gate.file.name + ".met"))
            return gate

        def all_have_results():
            until(lambda: self.redis("XLEN", "jobs:results") >= len(payloads))

        gate = load(a)
        a.feeder.kill()
        a.feeder.wait()
        gate.open()
        a.start_feeder()

        gate = load(b)
        b.kill()
        all_have_results()
        gate.open()
        b.start()

        gate = load(a)
        self.server.kill()
        self.server.wait()
        gate.open()
        self.start_redis(*settings, enter=near)

        until(lambda: self.machines()["c"]["seen"] > int(self.redis("TIME")[0]) * 1000)
        gate = load(c)
        ip(near, "link set near down")
        all_have_results()
        gate.open()
        ip(near, "link set near up")
        until(lambda: not self.machines()["c"].get("taken_over") and not self.redis("KEYS", "jobs:takes:*"))

        self.finish(client)
        self.assertEqual([json.loads(line) for line in (self.dir / "out").read_text().splitlines()], payloads)
        results = self.results(100000)
        self.assertEqual(len(results), 100000)
        self.assertEqual(len({result["id"] for result in results}), 100000)
        self.assertEqual(collections.Counter(result["state"] for result in results), {"succeeded": 100000})
        self.assert_fields(self.status(), waiting=0, taken=0, dead=0)
