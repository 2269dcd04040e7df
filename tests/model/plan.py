"""Turns a seed into a plan: the settings of a daemon, and the steps that its clients take.

Each seed draws a few of the verbs and options and leaves out the rest (swarm testing). A rare meeting of three
features comes far sooner in plans that have little else than in plans that have everything.
"""

import itertools
import random
from dataclasses import dataclass, replace

OWNER, GUEST = "owner", "guest"  # the daemon's own user, and under root a second one
COMMANDS, PAYLOADS = "commands", "payloads"  # the two pools that jobs are submitted to
SPARES = {COMMANDS: "spare-commands", PAYLOADS: "spare-payloads"}  # where they may be moved; these queues never fill
MOST_RETRIES = 2
LABELS = "red", "blue"
VERBS = "submit", "map", "run", "wait", "log", "list", "retry", "cancel", "clean", "pause", "resume", "reload"
STEERING = "edit", "hold", "release", "signal"  # hold and release are `pause` and `resume` of jobs
UPSETS = "stop", "restart", "kill", "freeze"  # SIGTERM, SIGUSR2 or SIGKILL and then a new daemon; or SIGSTOP for a while
OPTIONS = "key", "unique", "after", "retries", "failures", "nested", "halt", "labels", "groups", "delay", "on_end", "changes"
ALL_PAUSED, DELAY = "--state=paused", "--delay=50ms"
MOST_NAPS = 2  # seconds in a plan: many short episodes find more than a few long ones


@dataclass(frozen=True)
class Work:
    """What job.sh is told to do, and so what each attempt prints and how it exits."""
    number: int
    out: int  # lines, and one more with each attempt, so that no two attempts have one size
    err: int
    failures: int  # a bit for each attempt, from the lowest
    nap: float  # seconds that its first attempt takes
    later_nap: float
    inner: "Work | None" = None  # what it passes to `wpctl run`

    @property
    def token(self):
        own = f"w{self.number}-{self.out}-{self.err}-{self.failures}-{self.nap}-{self.later_nap}"
        return f"{own}-{self.inner.token}" if self.inner else own

    def code(self, attempt):
        return 10 + attempt if self.failures >> (attempt - 1) & 1 else 0

    def lines(self, stream, job, attempt):
        count = (self.out if stream == "o" else self.err) + attempt
        return b"".join(b"%06d %04d %s %017d\n" % (job, attempt, stream.encode(), n + 1) for n in range(count))

    def result(self, job, attempt):
        return b'"%06d %04d r %s"\n' % (job, attempt, b"0" * 32 * (self.out + attempt))


@dataclass(frozen=True)
class Settings:
    """Of all pools."""
    max_workers: int
    queue_size: int
    on_full: str
    group_limit: int
    concurrency: int  # of the handlers


@dataclass(frozen=True)
class Step:
    verb: str
    user: str = OWNER
    client: int = 0
    think: float = 0  # seconds before it
    linger: float = 0  # how long its client waits for it, before it goes on and leaves it running
    copies: int = 1  # how many reach the daemon at once
    flags: tuple[str, ...] = ()
    picks: tuple[int, ...] = ()  # jobs to name or depend on, counted back from the user's newest, as ids are not known yet
    picks_finished: bool = False  # counting only those that have run to an end, if any has
    pool: str | None = None
    label: str | None = None
    works: tuple[Work, ...] = ()
    retries: int = 0
    group: str | None = None
    key: str | None = None
    unique: str | None = None
    on_end: bool = False
    changes: tuple[tuple[str, str], ...] = ()  # options of edit or retry, with their values
    settings: Settings | None = None


@dataclass(frozen=True)
class Plan:
    settings: Settings
    steps: tuple[Step, ...]


class Planner:
    def __init__(self, seed, with_guest):
        self.random = random.Random(seed)
        self.numbers = itertools.count(1)
        self.options = self.some(OPTIONS)
        self.pools = self.one([COMMANDS], [COMMANDS], [PAYLOADS], [COMMANDS, PAYLOADS])
        self.users = [OWNER, GUEST] if self.chance(0.25) and with_guest else [OWNER]
        self.sizes = self.some([0, 2, 511, 512]) + [700]  # 512 lines are 16 KiB, above which output travels differently
        self.naps = self.some([0.01, 0.08]) + [0.3]
        self.thinks = self.some([0, 0.005, 0.03, 0.06])
        self.clients = self.random.randint(2, 4)
        self.named = []
        verbs = self.some(VERBS[:3]) + self.some(VERBS[3:]) + (self.some(UPSETS) if self.chance(0.5) else [])
        self.steering = self.some(STEERING) if self.chance(0.6) else []
        verbs += self.steering
        self.weights = {verb: self.one(1, 2) if verb in UPSETS else self.one(2, 4, 8) for verb in verbs}

    def one(self, *choices):
        return self.random.choice(choices)

    def some(self, choices):
        return [choice for choice in choices if self.chance(0.5)] or [self.one(*choices)]

    def chance(self, share):
        return self.random.random() < share

    def uses(self, option):
        return option in self.options and self.chance(0.5)

    def picks(self, most):
        return tuple(int(self.random.expovariate(0.4)) for _ in range(self.random.randint(1, most)))

    def settings(self):
        return Settings(self.one(1, 2, 4, 8), self.one(1, 2, 3, 1000, 1000, 1000), self.one("reject", "block", "drop_oldest"),
                        self.one(1, 2, 1000), self.one(1, 1, 2, 16))

    def work(self, may_nest):
        inner = self.work(False) if may_nest and self.uses("nested") else None
        failures = self.random.randrange(8) if self.uses("failures") else 0
        nap = self.one(*self.naps) if self.chance(0.35) else 0  # quick jobs then end while slow ones hold things up
        out, err = self.random.choices(self.sizes, k=2)
        return Work(next(self.numbers), out, err, failures, nap, self.one(*self.naps), inner)

    def submission(self, step):
        pool, count = self.one(*self.pools), self.random.randint(1, 7) if step.verb == "map" else 1
        step = replace(step, pool=pool, label=self.one(*LABELS), works=tuple(self.work(pool == COMMANDS) for _ in range(count)))
        if step.verb != "run" and self.uses("retries"):
            step = replace(step, retries=self.one(1, MOST_RETRIES))
        if self.uses("groups"):
            step = replace(step, group=self.one("g", "g", "h"))
        if step.verb == "map":
            step = replace(step, flags=self.one((), ("-k",), ("-k",), ("-k",), ("-k", "--json")) + ("--halt",) * self.uses("halt"))
        if self.uses("delay"):
            step = replace(step, flags=step.flags + (DELAY,))
        if step.verb != "run" and self.uses("on_end"):
            step = replace(step, on_end=True)
        if step.verb == "submit" and (names := [name for name in ("key", "unique") if self.uses(name)]):
            # A name is put to the test by the same work again, and by other work under it.
            if not self.named or self.chance(0.6):
                self.named.append(replace(step, **{names[0]: self.one("x", "y", f"n{len(self.named)}", f"n{len(self.named)}")}))
                step = self.named[-1]
            else:
                step = self.one(*self.named)
            return replace(step, copies=self.one(1, 1, 3, 5))
        if self.uses("after"):
            step = replace(step, flags=step.flags + (self.one("--after", "--after-any"),), picks=self.picks(2))
        return step

    def selection(self, step):
        if not self.uses("labels"):
            return replace(step, picks=self.picks(1))
        if self.uses("groups"):
            return replace(step, group=self.one("g", "h"))
        if self.uses("key"):
            return replace(step, key=self.one("x", "y"))
        return replace(step, label=self.one(*LABELS), flags=self.one((), (), ("--since=1h",), ("--last",)))

    def changes(self):
        """An option has one value for a job, so that the order of two changes does not matter."""
        return tuple(self.some([("--to", SPARES[self.one(*self.pools)]), ("--retries", str(MOST_RETRIES)), ("--timeout", "1h"),
                                ("--delay", self.one("0", "30ms"))]))

    def step(self):
        verb, = self.random.choices(list(self.weights), list(self.weights.values()))
        step = Step(verb, self.one(*self.users))
        if verb in ("submit", "map", "run"):
            step = self.submission(step)
        elif verb in ("wait", "log"):
            step = replace(step, picks=self.picks(self.one(1, 3)), flags=("-f",) * (verb == "log" and self.chance(0.6)))
        elif verb == "release" and self.chance(0.5):
            step = replace(step, flags=(ALL_PAUSED,))
        elif verb == "clean" and self.chance(0.5):
            step = replace(step, flags=("--all",))
        elif verb in ("retry", "cancel", "clean", *STEERING):
            step = replace(self.selection(step), picks_finished=verb in ("retry", "clean") and self.chance(0.7))
            if verb == "edit" or verb == "retry" and self.uses("changes"):
                step = replace(step, changes=self.changes())
        else:
            step = Step(verb, pool=self.one(None, *self.pools) if verb in ("pause", "resume") else None,
                        settings=self.settings() if verb == "reload" else None)
        return replace(step, client=self.random.randrange(self.clients), think=self.one(*self.thinks), linger=self.one(0, 0.03, 0.15))

    def steered(self, step):
        """A submission, and changes right after it. Random picks mostly come to jobs that have ended."""
        target = dict(picks=(0,)) if step.verb == "submit" else dict(label=step.label)
        flags = step.flags + (DELAY,) * (DELAY not in step.flags and self.chance(0.5) and not (step.key or step.unique))
        return [replace(step, flags=flags, linger=0.03)] + [
            Step(verb, step.user, step.client, linger=self.one(0, 0.03), changes=self.changes() if verb == "edit" else (), **target)
            for verb in self.random.choices(self.steering, k=self.one(1, 2, 3))]

    def plan(self):
        steps, naps, length = [], 0, self.random.randint(8, 36)
        while len(steps) < length and naps < MOST_NAPS:
            step = self.step()
            steps += self.steered(step) if step.works and self.steering and self.chance(0.5) else [step]
            naps += sum(work.nap + (work.inner.nap if work.inner else 0) for work in step.works)
        return Plan(self.settings(), tuple(steps))
