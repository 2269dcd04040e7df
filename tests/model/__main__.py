"""The model test: random clients drive a real daemon, and all that they see has to be what the manual allows.

    plan.py     turns a seed into steps for several clients
    driver.py   takes them against a fresh daemon, with job.sh as every job, and records a history (history.py)
    model.py    says which states a job may have been in, and when
    rules.py    holds each byte, exit code and state of the history against that
    shrink.py   shortens a plan that fails

It plays the seeds from SEED on for MODEL_SECONDS, stops at the first that fails, and shrinks that for SHRINK_SECONDS.
A seed repeats the plan but not the scheduling, so REPEAT=1 plays the one seed over and over.
"""

import os
import random
import sys
import time

from plan import Planner
from shrink import failure_of, shrink


def main():
    first = int(os.environ.get("SEED") or random.randrange(10**9))
    seconds = float(os.environ.get("MODEL_SECONDS") or 20)
    print(f"model test from SEED={first}, for {seconds:g} s", flush=True)
    began, passed, failure = time.monotonic(), 0, None
    while not failure and (not passed or time.monotonic() - began < seconds):
        seed = first if os.environ.get("REPEAT") else first + passed
        failure = failure_of(Planner(seed, with_guest=os.geteuid() == 0).plan())
        passed += not failure
    if failure:
        print(f"SEED={seed} fails after {time.monotonic() - began:.0f} s: {failure.violation.rule}", flush=True)
        shortest = shrink(failure, float(os.environ.get("SHRINK_SECONDS") or 60))
        print(f"The shortest history, from {len(shortest.plan.steps)} of its {len(failure.plan.steps)} steps:\n{shortest.history}")
        print(f"SEED={seed} breaks the rule that {shortest.violation.rule}: {shortest.violation.culprit or ''}")
    print(f"{passed} passed, {int(bool(failure))} failed")
    return bool(failure)


sys.exit(main())
