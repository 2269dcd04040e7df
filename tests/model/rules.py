"""Holds each call and each start of a history against the model. Each `require` names the rule that it guards."""

import itertools
import re
from dataclasses import dataclass

from model import (BAD_INPUT, DEADLOCK, NO_DAEMON, NO_ROOM, NO_SUCH_JOB, UNFINISHED, UNKNOWN, USAGE, Model, Violation,
                   agrees, require)
from plan import MOST_RETRIES, PAYLOADS, SPARES, UPSETS

MESSAGE = re.compile(rb"^wpctl: .*\n", re.MULTILINE)
LINE = re.compile(rb'"?(\d{6}) (\d{4}) ')
INLINE_MAX = 16 * 1024


@dataclass(frozen=True)
class Piece:
    """Lines that were printed in a row, and say that they are of one attempt."""
    stream: str
    id: int
    attempt: int
    data: bytes


def pieces_of(out, err):
    def origin(line):
        require(match := LINE.match(line), "nothing is printed but the jobs' output and wpctl's messages")
        return int(match[1]), int(match[2])

    return [Piece(stream, id, attempt, b"".join(lines)) for stream, data in (("o", out), ("e", MESSAGE.sub(b"", err)))
            for (id, attempt), lines in itertools.groupby(data.splitlines(keepends=True), origin)]


def is_whole(job, attempt, pieces):
    return [(piece.stream, piece.data) for piece in pieces] == [(s, data) for s in "oe" if (data := job.output(s, attempt))]


def is_beginning(job, attempt, pieces):
    return len({piece.stream for piece in pieces}) == len(pieces) and all(
        job.output(piece.stream, attempt).startswith(piece.data) for piece in pieces)


def violation_in(history):
    """The first that there is, or None."""
    try:
        require(not history.trouble, "no client hangs, and the daemon does not fail", "; ".join(history.trouble))
        require(history.last_list, "the jobs can be listed at the end")
        Rules(history).check()
    except Violation as violation:
        return violation
    return None


class Rules(Model):
    def check(self):
        for job in self.by_id.values():
            self.check_starts(job)
            self.check_holds(job)
        for call in self.calls("submit", "map"):
            if call.step.on_end:
                self.check_hooks(call)
        for number, call in enumerate(self.history.calls, 1):
            try:
                if call.step.verb not in UPSETS and not self.is_excused(call):
                    getattr(self, "check_" + call.step.verb, self.check_success)(call)
            except Violation as violation:
                raise Violation(violation.rule, f"#{number} {violation.culprit or ''}") from None

    def is_excused(self, call):
        """Whether it failed in one of the ways that any call may."""
        named = [self.by_id[id] for id in call.ids]
        if call.parent and self.may_be_cut(self.by_id[call.parent], call.end):
            return True
        if call.code == NO_SUCH_JOB and named:
            require(any(self.may_be_gone(job, call.end) for job in named), "66 is for a job that was cleaned")
            require(not call.out, "nothing is deleted under a client that has begun to print")
            return True
        if call.code == NO_SUCH_JOB and "--last" in call.step.flags:
            require(all(self.may_be_gone(job, call.end) for job in self.jobs
                        if self.selects(call, job) and job.step.verb != "run" and job.stored < call.begin),
                    "66 is for --last when nothing matches")
            return True
        if call.code == USAGE and (to := dict(call.step.changes).get("--to")):
            require(any(to != SPARES[job.step.pool] for job in self.jobs if self.selects(call, job)), "64 is for a pool of the other kind")
            return True
        if call.code == BAD_INPUT and call.step.verb in ("retry", "edit", "hold", "release"):
            require(any(job.step.verb == "run" and self.selects(call, job) for job in self.jobs), "65 is for a job of run")
            return True
        if call.code in (NO_DAEMON, UNKNOWN):
            require(self.restarts(call.begin, call.end), "69 and 70 are for a daemon that is away")
            if not self.calls("stop", since=call.begin, until=call.end):
                require(call.code != UNKNOWN or self.calls("kill", since=call.begin, until=call.end), "a restart leaves no doubt")
                require(call.code != NO_DAEMON or not call.parent, "a job's call waits for the daemon")
            if call.step.verb in ("wait", "map") or "-f" in call.step.flags:
                # All is well if it never reached the daemon.
                reached = call.out or any(job.call is call and job.runs for job in self.jobs)
                require(not reached, "wait, log -f and map ride out a restart")
            return True
        return False

    def check_success(self, call):
        require(call.code == 0, "it has no reason to fail")

    # Starts

    def check_starts(self, job):
        for run in job.runs:
            retries = self.acts("retry", job, until=run.begin)
            require(run.attempt <= (1 + self.most_retries(job, run.begin)) * (1 + len(retries)),
                    "a job has no more attempts than its retries", job)
            require(not self.surely_paused(run.pool, job.born, run.begin), "a paused pool starts nothing", job)
            self.check_option("--to", job, run.pool != job.step.pool, run.begin, run.begin)
            for other in self.dependencies(job):
                states = {outcome.state for outcome in self.outcomes(other, job.born, run.begin)}
                require("succeeded" in states if "--after" in job.step.flags else states, "a job waits for its dependencies", job)
            self.check_workers(job, run)
        for earlier, later in itertools.pairwise(job.runs):
            if later.attempt == earlier.attempt:
                handler_ended = self.cuts(job, later.begin) or self.calls("cancel", since=job.born, until=later.begin)
                require(job.step.pool == PAYLOADS and handler_ended, "an attempt starts once, unless its handler ended", job)
            else:
                require(later.attempt > earlier.attempt, "attempts count up", job)
                failed = earlier.end < later.begin and job.work.code(earlier.attempt)
                retried = earlier.end < later.begin and self.acts("retry", job, earlier.end, later.begin)
                require(failed or retried or self.may_be_cut(job, later.begin), "only a failure or a retry repeats a job", job)

    def check_workers(self, job, run):
        busy = [other for other in self.by_id.values() if not other.work.inner and not other.call.parent and any(
            its.pool == run.pool and its.begin <= run.begin < its.end and its.inner_code is not None for its in other.runs)]
        require(len(busy) <= max(settings.max_workers * (settings.concurrency if job.step.pool == PAYLOADS else 1)
                                 for settings in self.settings(0, run.begin)), "max_workers and concurrency hold", job)

    def check_option(self, option, job, has_it, since, until):
        if has_it:
            require(self.edits(option, job, until), f"only a change gives a job {option}", job)
        else:
            require(not self.surely_edited(option, job, since), f"a change of {option} holds", job)

    def check_holds(self, job):
        """An attempt that was under way at the pause may note its start after it."""
        for run in job.runs:
            for call in self.sure_holds(job, run.begin, run.begin):
                under_way = call.records[0]["commands"] + call.records[0]["payloads"]
                require(sum(call.end < other.begin <= run.begin for other in job.runs) <= under_way, "a paused job does not start", job)

    def check_hooks(self, call):
        """Only a retry by hand gives the jobs of a submission another end."""
        jobs, is_map = [job for job in self.jobs if job.call is call], call.step.verb == "map"
        if not (known := [job for job in jobs if job.id]):
            return
        hooks = [hook for hook in self.history.hooks if hook.token == jobs[0].work.token and (is_map or hook.id == jobs[0].id)]
        retries = {retry for job in jobs for retry in self.acts("retry", job)}
        sure = [retry for retry in retries if not is_map and retry.ids == [jobs[0].id] and retry.code == 0
                and retry.records[0]["retried"] > retry.records[0]["dependents"]]
        cut = any(stop.abrupt for stop in self.calls("stop", since=call.begin))
        require(cut or len(hooks) > len(sure), "a script runs at each end", known[0])
        require(len(hooks) <= 1 + len(retries) * len(jobs), "a script runs once for an end", known[0])
        for hook in hooks:
            states = [{outcome.state for outcome in self.outcomes(job, job.born, hook.time)} for job in jobs]
            require(all(its for job, its in zip(jobs, states) if job.id), "a script waits for the end", hook)
            require(len(known) <= hook.succeeded + hook.unsuccessful <= len(jobs)
                    and sum(its == {"succeeded"} for its in states) <= hook.succeeded <= sum("succeeded" in its for its in states),
                    "a script is told how many jobs succeeded", hook)
            require((hook.state != "succeeded" or not hook.unsuccessful) and (is_map or hook.state in states[0]),
                    "a script is told the state", hook)

    # Submitting

    def namesakes(self, call):
        step = call.step
        return [job for job in self.jobs if job.call is not call and job.step.user == step.user and job.born < call.end
                and (step.key and job.step.key == step.key
                     or step.unique and (job.step.unique, job.step.pool) == (step.unique, step.pool))]

    def check_refusal(self, call):
        if call.code == NO_ROOM and self.calls("stop", since=call.begin, until=call.end):
            return  # a daemon that is about to exit has room for no one
        queue = [job for job in self.queue_of(call.step, call.begin, call.end)
                 if job.call is not call and job not in self.namesakes(call)]
        # Jobs that wait for a time or for others fill a queue, but cannot be dropped from it.
        undroppable = any(self.may_wait(job, call.end) for job in queue)
        # A job of `run` waits too, for its caller to come back.
        undroppable |= any(job.step.verb == "run" and self.restarts(job.born, call.end) for job in queue)
        # Nor is a job dropped for one that needs it to succeed.
        undroppable |= "--after" in call.step.flags and any(job.id in call.ids for job in queue)
        refuses = {"reject": True, "drop_oldest": undroppable, "block": False}
        full = [settings for settings in self.settings(call.begin, call.end) if len(queue) >= settings.queue_size]
        if call.code == DEADLOCK:
            require(call.parent and full and any(job.call.ids for job in queue), "76 is for a wait that can never end")
        else:
            require(any(refuses[settings.on_full] for settings in full), "75 is for a queue that is full of other jobs")

    def check_submit(self, call):
        namesakes, work = self.namesakes(call), call.step.works[0]
        if call.code in (NO_ROOM, DEADLOCK):
            return self.check_refusal(call)
        if call.code == BAD_INPUT:
            return require(call.step.key and any(job.work != work for job in namesakes), "65 is for a key with other work")
        self.check_success(call)
        answer, = call.records
        if answer.get("existing"):
            # A job that was never seen otherwise may be the one.
            meant = [job for job in namesakes if job.id in (answer["id"], None)]
            require(any(job.work == work if call.step.key else not self.surely_ended(job, call.begin, call.end) for job in meant),
                    "a key or a unique name answers with the job that has it")
            return None
        require(all(job.id < answer["id"] for job in self.by_id.values() if job.stored < call.begin), "ids rise")
        for job in (job for job in namesakes if job.id and job.id < answer["id"]):
            freed = self.may_be_gone(job, call.end) if call.step.key else (
                self.outcomes(job, call.begin, call.end) or self.edits("--to", job, call.end))
            require(freed, "one job at a time has a key or a unique name", job)
        return None

    # Printing outcomes

    def explanations(self, job, call, pieces):
        """The outcomes that the job may have had during the call, and whose output these pieces are."""
        cut_short = not pieces or any(is_beginning(job, run.attempt, pieces) for run in self.latest_runs(job, call.begin, call.end))
        return [outcome for outcome in self.outcomes(job, call.begin, call.end)
                if (is_whole(job, outcome.attempt, pieces) if outcome.attempt else cut_short)]

    def printed(self, call, jobs, in_order):
        """The call's output, divided among the jobs."""
        pieces, ids = pieces_of(call.out, call.err), [job.id for job in jobs]
        for stream in "oe":
            order = [id for id, _ in itertools.groupby(piece.id for piece in pieces if piece.stream == stream)]
            require(set(order) <= set(ids) and len(set(order)) == len(order), "each job's output is printed in one piece")
            require(not in_order or order == sorted(order, key=ids.index), "output is printed in order")
        return {job: [piece for piece in pieces if piece.id == job.id] for job in jobs}

    def check_exit(self, call, choices):
        """`choices` has the outcomes that are left for each job."""
        for job, outcomes in choices.items():
            require(outcomes, "an outcome is one that the job had, with exactly that attempt's bytes", job)
        if len(choices) == 1 and call.step.verb != "map":
            allowed = {job.exit_code(outcome) for job, outcomes in choices.items() for outcome in outcomes}
        else:
            allowed = {int(not all(successes)) for successes in itertools.product(
                *({outcome.state == "succeeded" for outcome in outcomes} for outcomes in choices.values()))}
        require(call.code in allowed, "the exit code is that of the outcomes", f"may exit {sorted(allowed)}")

    def check_run(self, call):
        if call.code in (NO_ROOM, DEADLOCK):
            return self.check_refusal(call)
        # Each attempt of a parent runs the same work, so any of those jobs may be this call's.
        pieces = pieces_of(call.out, call.err)
        require(any(call.code == job.exit_code(outcome) for job in self.jobs if job.work == call.step.works[0]
                    for outcome in self.explanations(job, call, pieces)), "run prints and exits as its job did")
        return None

    def check_map(self, call):
        jobs = [job for job in self.jobs if job.call is call]
        if "--json" in call.step.flags:
            return self.check_exit(call, self.reported(call, jobs))
        printed = self.printed(call, jobs, "-k" in call.step.flags)
        return self.check_exit(call, {job: self.explanations(job, call, printed[job]) for job in jobs})

    def reported(self, call, jobs):
        """The outcomes that agree with the lines of `map -k --json`."""
        def matches(job, outcome, record):
            if not outcome.attempt or outcome.state != record["state"]:
                return outcome.state == record["state"]
            out, err = (job.output(stream, outcome.attempt).decode() for stream in "oe")
            if job.step.pool == PAYLOADS:
                return record.get("result", "") == out.strip('"\n')
            return record.get("exit_code", 0) == job.exit_code(outcome) and all(
                record.get(name + "_size") == len(text) and record.get(name) == (text if len(text) <= INLINE_MAX else None)
                for name, text in (("stdout", out), ("stderr", err)))

        records = call.records
        require([record["position"] for record in records] == list(range(len(records))), "output is printed in order")
        choices = {}
        for job, record in itertools.zip_longest(jobs, records):
            require(job and (job.id in (record["id"], None) if record else not job.id), "each stored item has one outcome", job)
            choices[job] = [outcome for outcome in self.outcomes(job, call.begin, call.end)
                            if (matches(job, outcome, record) if record else outcome.state == "cancelled")]
        return choices

    def check_wait(self, call):
        require(not call.out, "wait prints no output")
        self.check_exit(call, {self.by_id[id]: self.outcomes(self.by_id[id], call.begin, call.end) for id in call.ids})

    def check_log(self, call):
        printed = self.printed(call, [self.by_id[id] for id in call.ids], in_order=True)
        if "-f" in call.step.flags:
            return self.check_exit(call, {job: self.followed(job, call, pieces) for job, pieces in printed.items()})
        for job, pieces in printed.items():
            unfinished = not self.surely_ended(job, call.begin, call.end) and (
                not pieces or any(is_beginning(job, run.attempt, pieces) for run in self.latest_runs(job, call.begin, call.end)))
            require(unfinished or self.explanations(job, call, pieces), "log prints the last attempt's bytes", job)
        return self.check_success(call)

    def followed(self, job, call, pieces):
        """`log -f` prints attempt after attempt, and the last is that of the outcome."""
        def of(attempt):
            return [piece for piece in pieces if piece.attempt == attempt]

        require(pieces == sorted(pieces, key=lambda piece: (piece.stream == "e", piece.attempt)), "output is printed in order", job)
        attempts = [piece.attempt for piece in pieces] or [0]
        fits = is_beginning if self.may_be_cut(job, call.end) else is_whole
        for attempt in range(min(attempts), max(attempts)):
            require(fits(job, attempt, of(attempt)), "log -f loses and repeats nothing", job)
        last = max(attempts)
        outcomes = self.explanations(job, call, of(last))
        if last and fits(job, last, of(last)):
            # What came after may have printed nothing.
            outcomes += [outcome for outcome in self.explanations(job, call, []) if (outcome.attempt or last + 1) > last]
        return outcomes

    # Looking at jobs, and changing them

    def check_list(self, call):
        self.check_success(call)
        records = {record["id"]: record for record in call.records}
        for job in self.by_id.values():
            if not (record := records.get(job.id)):
                require(job.stored > call.begin or self.may_be_gone(job, call.end), "a stored job stays until it is cleaned", job)
            elif record["state"] in UNFINISHED:
                require(call is not self.history.last_list, "every job ends", job)
                require(not self.surely_ended(job, call.begin, call.end), "only a retry changes an outcome", job)
            else:
                require(any(agrees(outcome, record) for outcome in self.outcomes(job, call.begin, call.end)),
                        f"a job is {record['state']} only with cause", job)
            if record:
                self.check_changes(call, job, record)
        self.check_drops(call, [self.by_id[id] for id, record in records.items() if record["state"] == "dropped"])
        # Only in a paused pool is it certain that a job that is listed as queued has not just been taken.
        held = [job for job in self.by_id.values() if job.id in records and records[job.id]["state"] in UNFINISHED
                and records[job.id]["pool"] == job.step.pool and not job.call.parent and self.surely_paused(job.step.pool, job.born, call.end)]
        for job in held:
            queue = [other for other in held if (other.step.user, other.step.pool) == (job.step.user, job.step.pool)]
            require(len(queue) <= max(settings.queue_size for settings in self.settings(0, call.end)), "queue_size holds", job)

    def check_changes(self, call, job, record):
        self.check_option("--to", job, record["pool"] != job.step.pool, call.begin, call.end)
        self.check_option("--timeout", job, record.get("timeout_seconds") == 3600, call.begin, call.end)
        if job.step.retries != MOST_RETRIES:
            self.check_option("--retries", job, record.get("retries") == MOST_RETRIES, call.begin, call.end)
        if record.get("paused"):
            require(self.acts("hold", job, until=call.end) and record["state"] in ("waiting", "running"),
                    "a job is paused only with cause, and then waits or runs", job)
        elif record["state"] in UNFINISHED and not record.get("ending"):
            require(not self.sure_holds(job, call.begin, call.end), "a pause holds", job)

    def check_drops(self, call, dropped):
        """Pairs each dropped job with a newcomer of its own, and pairs others anew where that frees one."""
        victims = {}

        def pair(job, tried):
            for newcomer in self.displacers(job, call.end):
                if newcomer not in tried:
                    tried.add(newcomer)
                    if newcomer not in victims or pair(victims[newcomer], tried):
                        victims[newcomer] = job
                        return True
            return False

        for job in dropped:
            require(pair(job, set()), "one job is dropped for each that is stored", job)

    def check_count(self, call, ended, unfinished):
        """Of a call that names one job: the counter that it is in is of the right kind."""
        job, counts = self.by_id[call.ids[0]], call.records[0]
        if any(counts[name] for name in unfinished):
            require(not self.surely_ended(job, call.begin, call.end), "a job that has ended is not counted as unfinished", job)
        elif any(counts[name] for name in ended):
            require(self.outcomes(job, call.begin, call.end), "a job is counted as ended only if it has", job)
        else:
            rivals = [other for verb in ("retry", "clean") for other in self.acts(verb, job, call.begin, call.end)]
            require(rivals, "a job is passed over only while another call retries or deletes it", job)
        return job, counts

    def check_cancel(self, call):
        self.check_success(call)
        if call.ids:
            job, counts = self.check_count(call, ended=["ended"], unfinished=["cancelled", "stopping"])
            if counts["cancelled"] and not self.acts("retry", job, call.begin):
                require(all(run.begin < call.end for run in job.runs), "a job that was cancelled never starts", job)
                require(job.id not in self.final or self.final[job.id]["state"] in ("cancelled", "dropped"),
                        "a job that was cancelled ends so", job)

    def check_retry(self, call):
        if call.code == NO_ROOM:
            return require(any(len(self.queue_of(job.step, call.begin, call.end)) > settings.queue_size
                               for job in self.jobs if self.selects(call, job)
                               for settings in self.settings(call.begin, call.end)), "75 is for a full queue")
        self.check_success(call)
        if call.ids:
            job, counts = self.check_count(call, ended=["retried", "blocked"], unfinished=["unfinished"])
            require(counts["retried"] - counts["dependents"] + counts["unfinished"] <= 1, "a job is counted once", job)
        return None

    def check_edit(self, call):
        self.check_success(call)
        if call.ids:
            self.check_count(call, ended=["ended"], unfinished=["changed", "started"])

    def check_hold(self, call):
        self.check_success(call)
        if call.ids and call.records[0]["changed"]:
            self.check_count(call, ended=[], unfinished=["changed"])
        elif call.ids:
            job = self.by_id[call.ids[0]]
            require(self.outcomes(job, call.begin, call.end) or self.acts("hold", job, until=call.end),
                    "a pause passes over only a job that has ended or is paused", job)

    def check_release(self, call):
        self.check_success(call)
        require(call.records[0]["changed"] <= sum(bool(self.selects(call, job) and self.acts("hold", job, until=call.end))
                                                  for job in self.jobs), "only paused jobs are resumed")

    def check_clean(self, call):
        self.check_success(call)
        if call.ids:
            job, counts = self.check_count(call, ended=["removed", "awaited"], unfinished=["unfinished"])
            require(not counts["removed"] or job.id not in self.final, "a job that was cleaned is gone", job)
