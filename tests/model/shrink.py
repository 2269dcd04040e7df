"""Makes a failing plan short, by leaving out steps for as long as the same rule still breaks."""

import time
from dataclasses import dataclass, replace

from driver import Episode
from history import History
from model import Violation
from plan import Plan
from rules import violation_in


@dataclass(frozen=True)
class Failure:
    plan: Plan
    history: History
    violation: Violation


def failure_of(plan):
    """Plays the plan once. None if all was well."""
    history = Episode(plan).play()
    violation = violation_in(history)
    return violation and Failure(plan, history, violation)


def shrink(failure, seconds):
    """Leaves out ever shorter stretches. A race may not show in one try, so it starts over until the time is up."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and len(failure.plan.steps) > 1:
        length = len(failure.plan.steps)
        while length := length // 2:
            # From the end, as later steps lean on earlier ones, and those after the fault are of no use.
            end = len(failure.plan.steps)
            while end > 0 and time.monotonic() < deadline:
                steps, start = failure.plan.steps, max(end - length, 0)
                shorter = failure_of(replace(failure.plan, steps=steps[:start] + steps[end:]))
                if shorter and shorter.violation.rule == failure.violation.rule:
                    failure = shorter
                end = start
    return failure
