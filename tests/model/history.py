"""What happened in one episode, as its clients and its jobs saw it.

A time is an offset in the file of notes, to which the driver and the jobs all append. So times order events exactly,
and no verdict depends on a clock or on the speed of the machine.
"""

import functools
import json
import math
import re
from dataclasses import dataclass, field

from plan import Settings, Step

NEVER = math.inf


@dataclass(eq=False)
class Call:
    """One wpctl, or one upset of the daemon. It had its effect at some time between `begin` and `end`."""
    step: Step
    words: list[str]
    ids: list[int]  # what the step's picks came to
    begin: int
    end: float = NEVER
    code: int | None = None  # None for an upset, and for a wpctl that did not exit
    out: bytes = b""
    err: bytes = b""
    parent: int | None = None  # the job that made the call, if one did
    abrupt: bool = False  # of an upset: the daemon may not have waited for all that it would

    def overlaps(self, since, until):
        return self.begin < until and self.end > since

    @functools.cached_property
    def records(self):
        """What it printed, if that was JSON. The jobs that run the scripts of --on-end are left out."""
        return [record for record in map(json.loads, self.out.splitlines()) if record.get("pool") != "on-end"]


@dataclass
class Run:
    """One start of job.sh, by its own notes."""
    id: int
    attempt: int
    token: str
    pool: str
    begin: int
    end: float = NEVER
    inner_code: int | None = None  # of its own `wpctl run`


@dataclass
class Hook:
    """One run of a script of --on-end, and what it was told."""
    token: str  # of the first work of its submission
    id: int | None
    state: str
    succeeded: int
    unsuccessful: int
    time: int


@dataclass
class History:
    settings: Settings
    calls: list[Call] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    last_list: Call | None = None  # made when all had ended
    trouble: list[str] = field(default_factory=list)  # a hang, or a daemon that died

    def __str__(self):
        lines = [(run.begin, f"    job {run.id} starts attempt {run.attempt} of {run.token} in {run.pool}") for run in self.runs]
        lines += [(run.end, f"    job {run.id} finishes attempt {run.attempt}") for run in self.runs]
        lines += [(hook.time, f"    {hook}") for hook in self.hooks]
        for number, call in enumerate(self.calls, 1):
            who = f"job {call.parent}" if call.parent else call.step.user
            lines.append((call.begin, f"#{number} {who}: {' '.join(call.words)}"))
            lines.append((call.end, f"#{number} {summary(call)}"))
        return "\n".join([str(self.settings), *(line for time, line in sorted(lines) if time < NEVER)])


def token_of(record):
    """Of a job that `list --json` printed."""
    return record["payload"]["token"] if "payload" in record else record.get("item") or record["argv"][-1]


def abridged(data):
    """With each row of a job's lines, or its result, in a few words."""
    data = re.sub(rb'(\d{6}) (\d{4}) (?:r 0+|[oe] \d+(?:\\n|\n)(?:\1 \2 [oe] \d+(?:\\n|\n))*)',
                  lambda match: b"[%d bytes of job %d, attempt %d]" % (len(match[0]), int(match[1]), int(match[2])), data)
    return repr(data[:600])[1:]


def summary(call):
    if call.code is None:
        return "is over"
    if call.step.verb == "list" and call.code == 0:
        return "lists " + ", ".join(f"{job['id']} {job['state']}" for job in call.records)
    streams = [f", {name} {abridged(data)}"
               for name, data in (("stdout", call.out), ("stderr", call.err)) if data]
    return f"exits {call.code}" + "".join(streams)
