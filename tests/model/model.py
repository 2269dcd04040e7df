"""The reference model: in which states the manual lets a job be, between two times of a history.

It does not guess how the daemon ordered calls that overlapped. It says what *may* be so in some order, and what is
*surely* so in every order. Only the manual pages went into it.
"""

import functools
from dataclasses import dataclass, field

from history import NEVER, Call, Run, token_of
from plan import DELAY, MOST_RETRIES, OWNER, PAYLOADS, Work

UNFINISHED = "waiting", "queued", "running"
USAGE, BAD_INPUT, NO_SUCH_JOB, NO_DAEMON, UNKNOWN, NO_ROOM, DEADLOCK = 64, 65, 66, 69, 70, 75, 76
OTHER_ENDING, KILLED = 125, 137
CRASHES_THAT_END_A_PAYLOAD = 3
COUNTERS = {"cancel": ["cancelled", "stopping", "batches_closed"], "retry": ["retried"], "clean": ["removed"],
            "edit": ["changed"], "hold": ["changed"], "release": ["changed"], "signal": ["signalled"]}


class Violation(Exception):
    """The history is not one that the manual allows."""

    def __init__(self, rule, culprit=None):
        super().__init__(rule)
        self.rule, self.culprit = rule, culprit


def require(condition, rule, culprit=None):
    if not condition:
        raise Violation(rule, culprit)


@dataclass(frozen=True)
class Outcome:
    state: str
    attempt: int | None = None  # that ran to its own end; None if wpd ended the job
    killed: bool = False  # by `wpctl signal`


@dataclass(eq=False)
class Job:
    id: int | None  # None if it may have been stored, but was never seen
    work: Work
    call: Call  # that submitted it; the earliest, if several may have
    stored: float = NEVER  # by when it surely was
    runs: list[Run] = field(default_factory=list)

    def __str__(self):
        return f"job {self.id} ({self.work.token})"

    @property
    def step(self):
        return self.call.step

    @property
    def born(self):
        return self.call.begin

    @property
    def arrived(self):
        """By when it was stored, if it ever was. A call that may have stored nothing may be the wrong one."""
        return self.stored if self.call.parent or self.call.code == UNKNOWN else min(self.stored, self.call.end)

    def ending(self, attempt):
        return Outcome("failed" if self.work.code(attempt) else "succeeded", attempt)

    def exit_code(self, outcome):
        if not outcome.attempt:
            return KILLED if outcome.killed else OTHER_ENDING
        code = self.work.code(outcome.attempt)
        return min(code, 1) if self.step.pool == PAYLOADS else code

    def output(self, stream, attempt):
        if self.step.pool != PAYLOADS:
            return self.work.lines(stream, self.id, attempt)
        return self.work.result(self.id, attempt) if stream == "o" and not self.work.code(attempt) else b""


def may_have_stored(call):
    if call.step.verb == "submit":
        return not call.records[0].get("existing") if call.code == 0 else call.code == UNKNOWN
    return call.code not in (BAD_INPUT, NO_SUCH_JOB, NO_DAEMON, NO_ROOM, DEADLOCK) or call.step.verb == "map"


class Model:
    def __init__(self, history):
        self.history = history
        self.lists = [call for call in self.calls("list") if call.code == 0]
        self.final = {record["id"]: record for record in history.last_list.records}
        self.by_id, self.jobs = {}, []
        self.find_jobs()
        # The answers lean on one another, and are asked for many times over.
        for name in "calls", "acts", "outcomes", "surely_ended", "queue_of", "displacers":
            setattr(self, name, functools.cache(getattr(self, name)))

    def calls(self, *verbs, since=-1, until=NEVER):
        return [call for call in self.history.calls if call.step.verb in verbs and call.overlaps(since, until)]

    def find_jobs(self):
        """Gives each id that anyone saw to the call that made it. One that no call made was refused, or stored twice."""
        unseen = [Job(None, work, call) for call in self.calls("submit", "map", "run") if may_have_stored(call)
                  for work in call.step.works]
        self.jobs = sorted(unseen, key=lambda job: job.born)

        def sight(id, token, time):
            if id not in self.by_id:
                makers = [job for job in self.jobs if job.id is None and job.work.token == token]
                require(makers, "a job exists only if a call stored it, and once", f"job {id} ({token})")
                self.by_id[id], makers[0].id = makers[0], id
            require(self.by_id[id].work.token == token, "ids are never reused", self.by_id[id])
            self.by_id[id].stored = min(self.by_id[id].stored, time)

        for job in self.jobs:
            if job.step.verb == "submit" and job.call.code == 0:
                job.id, job.stored = job.call.records[0]["id"], job.call.end
                require(self.by_id.setdefault(job.id, job) is job, "ids are never reused", job)
        sightings = [(run.id, run.token, run.begin) for run in self.history.runs]
        sightings += [(record["id"], token_of(record), call.end) for call in self.lists for record in call.records]
        for sighting in sorted(sightings):
            sight(*sighting)
        for run in self.history.runs:
            self.by_id[run.id].runs.append(run)

    # The daemon and its pools

    def restarts(self, since, until):
        return self.calls("stop", "restart", "kill", since=since, until=until)

    def cuts(self, job, until):
        """The upsets that may have ended an attempt. A command outlives all but a stop, which waits for no frozen one."""
        return [call for call in self.restarts(job.born, until)
                if call.abrupt and (call.step.verb == "stop" or job.step.pool == PAYLOADS)
                or call.step.verb == "stop" and job.step.pool != PAYLOADS and self.acts("hold", job, until=call.end)]

    def settings(self, since, until):
        """All that may have been in force. Reloads never overlap one another."""
        before = [self.history.settings] + [call.step.settings for call in self.calls("reload") if call.end < since]
        return before[-1:] + [call.step.settings for call in self.calls("reload", since=since, until=until)]

    def surely_paused(self, pool, since, until):
        return any(pause.code == 0 and pause.end < since and pause.step.pool in (None, pool)
                   and not any(call.step.pool in (None, pool) for call in self.calls("resume", since=pause.begin, until=until))
                   for pause in self.calls("pause"))

    def queue_of(self, step, since, until):
        """The jobs that may have had a place in this user's queue in this pool."""
        def surely_out(job):
            started = job.runs and job.runs[-1].begin < since
            comes_back = self.most_retries(job, until) or self.acts("retry", job, until=until) or self.may_be_cut(job, until)
            return started and not comes_back or self.surely_ended(job, since, until)

        return [job for job in self.jobs if (job.step.user, job.step.pool) == (step.user, step.pool)
                and job.born < until and not surely_out(job)]

    # What may have been done to a job

    def dependencies(self, job):
        return [self.by_id[id] for id in job.call.ids]

    def selects(self, call, job):
        if "--all" in call.step.flags:
            return call.step.user in (OWNER, job.step.user)
        if call.ids:
            return job.id in call.ids
        return call.step.user == job.step.user and all(
            getattr(call.step, name) in (None, getattr(job.step, name)) for name in ("label", "group", "key"))

    def acts(self, verb, job, since=-1, until=NEVER):
        """The calls of this verb that may have changed it. One that says it changed nothing is held to that."""
        def reaches(call, job):
            return self.selects(call, job) or verb == "retry" and any(reaches(call, other) for other in self.dependencies(job))

        return [call for call in self.calls(verb, since=max(since, job.born), until=until)
                if reaches(call, job) and (call.code != 0 or any(call.records[0][name] for name in COUNTERS[verb]))]

    def edits(self, option, job, until):
        """The edits and retries that may have given it this option."""
        return [call for verb in ("edit", "retry") for call in self.acts(verb, job, until=until) if option in dict(call.step.changes)]

    def surely_edited(self, option, job, since):
        """Whether a call that named it had been told before that it has this option. A running job takes only a timeout."""
        def took(counts):
            if "retried" in counts:
                return counts["retried"] > counts["dependents"]
            return option == "--timeout" or not counts["running"]

        return any(call.ids == [job.id] and call.code == 0 and call.end < since and took(call.records[0])
                   for call in self.edits(option, job, since))

    def most_retries(self, job, until):
        return MOST_RETRIES if self.edits("--retries", job, until) else job.step.retries

    def sure_holds(self, job, since, until):
        """The pauses of this job that had been answered before, and that nothing can have ended."""
        return [call for call in self.acts("hold", job) if call.ids == [job.id] and call.code == 0 and call.end < since
                and not self.acts("release", job, call.begin, until) and not self.acts("retry", job, call.begin, until)]

    def may_wait(self, job, until):
        """Whether it may have been waiting, and so in a queue's count but not in its order."""
        return (job.call.ids or self.most_retries(job, until) or DELAY in job.step.flags
                or self.edits("--delay", job, until) or self.acts("hold", job, until=until))

    def may_lose_caller(self, job, until):
        """A job of `run` lasts only as long as its wpctl, and until the daemon is told to stop."""
        parent = self.by_id.get(job.call.parent)
        return job.step.verb == "run" and (self.calls("stop", since=job.born, until=until) or self.was_unanswered(job)
                                           or parent and self.may_be_cut(parent, until))

    def was_unanswered(self, job):
        """Each attempt of a parent makes the same call, and any of those may be the one."""
        return any(call.code == UNKNOWN and call.step.works == job.step.works for call in self.calls("run"))

    def may_be_cut(self, job, until):
        """Whether an attempt may have been stopped short of its end."""
        return (self.acts("cancel", job, until=until) or self.acts("signal", job, until=until) or self.cuts(job, until)
                or self.may_lose_caller(job, until))

    def may_be_gone(self, job, until):
        return any(self.outcomes(job, call.begin, call.end) for call in self.acts("clean", job, until=until))

    def keeps_turn(self, job, until):
        """Whether it was queued once, on arrival, so that its id is its place in the queue."""
        return job.id and not (self.may_wait(job, until) or job.call.parent or job.step.group or self.acts("edit", job, until=until)
                               or self.acts("retry", job, until=until) or self.restarts(job.born, until))

    def displacers(self, job, until):
        """The jobs whose arrival may have dropped it: it was then the oldest of a full queue, which stayed full."""
        def is_behind(other):
            return self.keeps_turn(job, until) and self.keeps_turn(other, until) and other.id > job.id

        def is_ahead(other):
            return self.keeps_turn(job, until) and self.keeps_turn(other, until) and other.id < job.id

        def may_drop(newcomer):
            since, end = max(job.born, newcomer.born), min(newcomer.arrived, until)
            left = [other for other in self.queue_of(job.step, since, end) if other is not job and not is_ahead(other)]
            passed = any(is_behind(other) and other.runs and other.runs[0].begin < since for other in others)
            return since < end and not passed and any(
                settings.on_full == "drop_oldest" and len(left) >= settings.queue_size for settings in self.settings(since, end))

        others = [other for other in self.queue_of(job.step, job.born, until) if other is not job]
        return [other for other in others if other.step.verb != "map" and not is_ahead(other) and may_drop(other)]

    def may_halt(self, job, until):
        return "--halt" in job.step.flags and any(
            outcome.state != "succeeded" for other in self.jobs if other.call is job.call and other is not job
            for outcome in self.causes(other, job.born, until, halted=False))

    # How a job may have ended

    def latest_runs(self, job, since, until):
        """Those that may have been its latest at some time."""
        begun = [run for run in job.runs if run.begin < until]
        return [run for run in begun if not any(later.attempt > run.attempt and later.begin < since for later in begun)]

    def causes(self, job, since, until, halted):
        """Each outcome for which the history has a cause."""
        retried = [call.begin for call in self.acts("retry", job) if call.ids == [job.id] and call.code == 0
                   and call.end < since and call.records[0]["retried"] > call.records[0]["dependents"]]
        for run in self.latest_runs(job, since, until):
            ending = job.ending(run.attempt)
            is_last = ending.state == "succeeded" or run.attempt > job.step.retries or halted
            if max(retried, default=-1) < run.end < until and is_last:
                yield ending
        if halted or self.acts("cancel", job, until=until) or self.may_lose_caller(job, until):
            yield Outcome("cancelled")
        if job.step.pool != PAYLOADS and self.acts("signal", job, until=until):
            yield Outcome("failed", killed=True)
        if job.call.parent and self.may_lose_caller(job, until):
            yield Outcome("failed")  # of the signal that its wpctl passed on
        if (len(self.calls("kill", since=job.born, until=until)) >= CRASHES_THAT_END_A_PAYLOAD if job.step.pool == PAYLOADS
                else self.cuts(job, until)):
            yield Outcome("cancelled" if job.step.verb == "run" else "interrupted")
        if "--after" in job.step.flags and any(outcome.state != "succeeded" for other in self.dependencies(job)
                                               for outcome in self.outcomes(other, job.born, until)):
            yield Outcome("skipped")
        if any(settings.on_full == "drop_oldest" for settings in self.settings(job.born, until)) and self.displacers(job, until):
            yield Outcome("dropped")

    def outcomes(self, job, since, until):
        """Those that it may have had at some time. Only a retry changes one, so without a retry it is the final one."""
        outcomes = set(self.causes(job, since, until, self.may_halt(job, until)))
        if job.id in self.final and not self.acts("retry", job, since):
            return {outcome for outcome in outcomes if agrees(outcome, self.final[job.id])}
        return outcomes

    def surely_ended(self, job, since, until):
        """Whether someone had been told of its end before, and nothing can have queued it again."""
        told = [call for call in self.lists if any(
            record["id"] == job.id and record["state"] not in UNFINISHED for record in call.records)]
        told += [call for call in self.calls("wait") if job.id in call.ids and call.code not in (NO_SUCH_JOB, NO_DAEMON, UNKNOWN)]
        told += [job.call] if job.step.verb != "submit" and job.call.code == 0 and not job.call.parent else []
        return any(call.end < since and not self.acts("retry", job, call.begin, until) for call in told)


def agrees(outcome, record):
    return outcome.state == record["state"] and outcome.attempt in (None, record["attempts"])
