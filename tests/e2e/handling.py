"""What the tests of handlers share."""

import json
import os
import pwd
import shutil

from harness import ROOT, DaemonTest, pools, until

ME = pwd.getpwuid(os.geteuid()).pw_name
PACKAGE = ROOT / "ctl/python"

# It gives each payload back untouched, as no JSON library would. `sed -u` would read it a byte at a time.
ECHO = ["sh", "-c", """echo ready >&4; exec stdbuf -oL sed 's/,"attempt":[0-9]*,"payload":/,"result":/' <&3 >&4"""]


def handler(words, user=ME):
    return f"handler = {json.dumps([str(word) for word in words])}; user = {json.dumps(user)};"


def served(program):
    """The settings of a handler that uses the Python package."""
    return handler(["python3", "-BS", program]) + f'environment = ["PYTHONPATH={PACKAGE}"];'


def do(code):
    return json.dumps({"do": code})


def lines(values):
    return "".join(f"{value}\n" for value in values).encode()


class Handling(DaemonTest):
    def puppet(self, settings="", user=ME):
        shutil.copy(ROOT / "tests/e2e/puppet.py", self.dir)
        return handler(["python3", "-IS", "puppet.py"], user) + f'directory = "{self.dir}";' + settings

    def start_puppet(self, settings="", top="", **options):
        self.start(top + pools(default=self.puppet(settings)), **options)

    def at_start(self, code):
        (self.dir / "next-start").write_text(code)
        (self.dir / "next-start").rename(self.dir / "at-start")

    def ask(self, payload, *options, **popen):
        return json.loads(self.wpctl("run", *options, "--payload", payload, **popen).stdout)

    def give(self, payload, *options, **popen):
        return self.submit(*options, "--payload", payload, **popen)

    def blocked_job(self, *options, then=""):
        """Returns a job that a handler has begun, and the gate that it waits at."""
        gate = self.gate()
        job = self.give(do(f"await_gate('{gate.file.name}'); {then}"), *options)
        until(lambda: job in self.seen(), "a handler to begin the job")
        return job, gate

    def mapped(self, payloads, *options, code=0):
        return [json.loads(line) for line in self.wpctl("map", "-k", *options, input=lines(payloads), code=code).stdout.splitlines()]

    def seen(self):
        path = self.dir / "seen"
        return [int(line) for line in path.read_text().splitlines()] if path.exists() else []

    def handlers(self, count, name="default"):
        """Waits until the pool has just that many, all ready, and returns their process ids."""
        def ready():
            workers = self.pool(name)["workers"]
            return len(workers) == count and all(worker["state"] in ("idle", "busy") for worker in workers) and [
                {worker["pid"] for worker in workers}]
        return until(ready, f"{count} handlers")[0]
