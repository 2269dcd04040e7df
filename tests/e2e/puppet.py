"""A handler that does what each payload says, and otherwise answers with its process id and the payload.

In its directory, `at-start` is Python to run before the ready line, and `seen` gets a line for each job."""

import fcntl
import json
import os
import subprocess
import sys
import time


def await_gate(path):
    with open(path) as gate:
        fcntl.flock(gate, fcntl.LOCK_SH)


def note(**members):
    answers.write(json.dumps({"id": job["id"], **members}) + "\n")


def wpctl(*words):
    done = subprocess.run(["wpctl", *words], capture_output=True, text=True)
    return [done.returncode, done.stdout, done.stderr]


jobs, answers = open(3), open(4, "w", buffering=1)
seen = open("seen", "a", buffering=1)
if os.path.exists("at-start"):
    exec(open("at-start").read())
answers.write('{"ready": true}\n')
for line in jobs:
    job = json.loads(line)
    payload = job["payload"]
    seen.write(f"{job['id']}\n")
    answer = {"result": [os.getpid(), payload]}
    if isinstance(payload, dict) and "do" in payload:
        exec(payload["do"])
    answers.write(json.dumps({"id": job["id"], **answer}) + "\n")
