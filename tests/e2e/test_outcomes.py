"""Whoever prints an outcome prints that attempt's bytes, whatever is retried or deleted meanwhile."""

import os
import signal

from handling import Handling, do, lines
from harness import pools, proc_status, until


class HeldOutcomes(Handling):
    def succeeded(self):
        return self.pool()["counters"]["succeeded"]

    def held_map(self, count, size):
        """A `map -k` whose first job waits at the gate, and which has heard of all the others."""
        gate = self.gate()
        script = f"[ {{}} != 0 ] || {gate.script}; yes {{}}.$WPD_ATTEMPT | head -c {size}"
        mapping = self.spawn("map", "-k", "--retries", 1, "--shell", script, stdin=-1)
        mapping.stdin.write(lines(range(count)))
        mapping.stdin.flush()
        until(lambda: self.succeeded() == count - 1)
        self.await_reading(mapping)
        return mapping, gate

    def await_reading(self, mapping):
        """Waits until the map has had the time to take in every outcome: all its threads sleep, look after look."""
        def is_asleep():
            self.call("List")  # the store's reader answers this after the map's own request
            tasks = os.listdir(f"/proc/{mapping.pid}/task")
            return all(proc_status(f"{mapping.pid}/task/{task}").get("State", "S")[0] == "S" for task in tasks)

        until(lambda: all(is_asleep() for _ in range(10)))

    def test_a_job_that_is_retried_while_its_output_is_held(self):
        self.start(pools(default="max_workers = 2;"))
        mapping, gate = self.held_map(2, 20000)
        self.wpctl("pause")
        self.wpctl("retry", 2)
        gate.open()
        self.assertTrue(self.finish(mapping).stdout == b"0.1\n" * 5000 + b"1.1\n" * 5000)

    def test_results_that_are_fetched_again_are_those_of_the_first_attempt(self):
        self.start_puppet("max_workers = 2; prefetch = 1;")
        gate = self.gate()
        first, other = do(f"await_gate('{gate.file.name}'); answer = {{'result': 0}}"), do("answer = {'result': [job['attempt'], 'x' * 999999]}")
        mapping = self.spawn("map", "-k", stdin=-1)
        mapping.stdin.write(lines([first, *[other] * 25]))
        mapping.stdin.flush()
        until(lambda: self.succeeded() == 25)
        self.await_reading(mapping)
        self.wpctl("retry", 20)
        self.wpctl("wait", 20)
        gate.open()
        self.assertEqual([line[:2] for line in self.finish(mapping).stdout.splitlines()], [b"0"] + [b"[1"] * 25)

    def test_clean_after_a_restart_spares_what_a_stopped_client_comes_back_for(self):
        self.start(pools(default='max_workers = 2; retry_delay = 0;', parked="max_workers = 0;"))
        mapping, gate = self.held_map(10, 20000)
        ended, later = self.submit("echo", "ended"), self.submit("-p", "parked", "echo", "later")
        spare = self.submit("true")
        self.wpctl("wait", ended, spare)
        log = self.spawn("log", "-f", ended, later)
        self.assertEqual(os.read(log.stdout.fileno(), 100), b"ended\n")
        for restart in self.crash, self.stop_if_running:
            for client in mapping, log:
                client.send_signal(signal.SIGSTOP)
            restart()
            self.start()
            self.wpctl("clean", "--all")
            self.assertEqual([job["id"] for job in self.jobs()], list(range(1, later + 1)))
        self.wpctl("add", "-p", "parked")
        self.wpctl("wait", later)
        self.wpctl("clean", "--all")
        gate.open()
        for client in mapping, log:
            client.send_signal(signal.SIGCONT)
        self.assertEqual(self.finish(log).stdout, b"later\n")
        self.assertTrue(self.finish(mapping, 1).stdout.endswith(b"".join(b"%d.1\n" % n * 5000 for n in range(1, 10))))

    def test_a_client_that_never_comes_back_keeps_nothing(self):
        self.start(pools(default="max_workers = 2;"))
        mapping, _ = self.held_map(3, 10)
        mapping.send_signal(signal.SIGSTOP)
        self.crash()
        self.start()
        self.assertIn(b"2 kept", self.wpctl("clean", "--state", "succeeded").stdout)
        mapping.kill()
        until(lambda: b"deleted 2" in self.wpctl("clean", "--state", "succeeded").stdout)
