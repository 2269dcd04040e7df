"""Whoever prints an outcome prints that attempt's bytes, whatever is retried or deleted meanwhile."""

import os
import signal

from handling import Handling, do, lines
from harness import pools, until


class HeldOutcomes(Handling):
    def start_map(self, items, *words):
        """Returns a `map -k` once its progress bar says that it has every outcome but the first."""
        terminal = self.terminal()
        (self.dir / "items").write_bytes(lines(items))
        with open(self.dir / "items") as source, open(self.dir / "printed", "w") as printed:
            mapping = self.spawn("map", "-k", *words, stdin=source, stdout=printed, stderr=terminal.device)
        until(lambda: f" {len(items) - 1}/{len(items)}" in terminal.read())
        return mapping

    def printed(self, mapping):
        self.finish(mapping)
        return (self.dir / "printed").read_bytes()

    def held_map(self, count, size):
        gate = self.gate()
        script = f"[ {{}} != 0 ] || {gate.script}; yes {{}}.$WPD_ATTEMPT | head -c {size}"
        return self.start_map(range(count), "--retries", 5, "--shell", script), gate

    def test_a_job_that_is_retried_while_its_output_is_held(self):
        self.start(pools(default="max_workers = 2;"))
        mapping, gate = self.held_map(2, 20000)
        self.wpctl("pause")
        self.wpctl("retry", 2)
        gate.open()
        self.assertTrue(self.printed(mapping) == b"0.1\n" * 5000 + b"1.1\n" * 5000)

    def test_results_that_are_fetched_again_are_those_of_the_first_attempt(self):
        self.start_puppet("max_workers = 2; prefetch = 1;")
        gate = self.gate()
        first, other = do(f"await_gate('{gate.file.name}'); answer = {{'result': 0}}"), do("answer = {'result': [job['attempt'], 'x' * 999999]}")
        mapping = self.start_map([first, *[other] * 25])
        self.wpctl("retry", 20)
        self.wpctl("wait", 20)
        gate.open()
        self.assertEqual([line[:2] for line in self.printed(mapping).splitlines()], [b"0"] + [b"[1"] * 25)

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
        self.assertTrue(self.printed(mapping).endswith(b"".join(b"%d.1\n" % n * 5000 for n in range(1, 10))))

    def test_a_client_that_never_comes_back_keeps_nothing(self):
        self.start(pools(default="max_workers = 2;"))
        mapping, _ = self.held_map(3, 10)
        mapping.send_signal(signal.SIGSTOP)
        self.crash()
        self.start()
        self.assertIn(b"2 kept", self.wpctl("clean", "--state", "succeeded").stdout)
        mapping.kill()
        until(lambda: b"deleted 2" in self.wpctl("clean", "--state", "succeeded").stdout)
