"""Checks the promises of wpd(8) against what the jobs, handlers and clients of load.sh have noted."""

import bisect
import collections
import itertools
import json
import math
import os
import pathlib
import random
import re
import signal
import subprocess

from handling import ME, handler
from harness import PATIENCE, DaemonTest, pools

HERE = pathlib.Path(__file__).resolve().parent
SEED = int(os.environ.get("SEED") or random.randrange(1 << 32))
WORKERS = 4 + 4  # of the pools default and spare; at most, as load.sh resizes the first
RESOURCES = 'resources = { device = { slots = ["a", "b"]; env = "SLOT"; }; tape = { slots = ["t"]; env = "TAPE"; }; };\n'


def config(here, ledger, locks, user=ME, more=""):
    return RESOURCES + pools(
        **{"on-end": more},
        spare=f'max_workers = "auto"; auto_max_workers = 4; retry_delay = "1ms"; rate = "100/s"; {more}',
        default=f'max_workers = 3; retry_delay = "1ms"; group_limit = 1; {more}',
        many=handler([here / "concurrent.sh"], user) + f'max_workers = 2; concurrency = 2; group_limit = 1; {more}'
        f'environment = ["LEDGER={ledger}", "LOCKS={locks}"];',
        warm=handler([here / "handler.sh"], user) + f'max_workers = 2; environment = ["LEDGER={ledger}"]; {more}')


class Loaded(DaemonTest):
    def start_load(self, ledger):
        (self.dir / "locks").mkdir(exist_ok=True)
        client = self.spawn(program=HERE / "load.sh", start_new_session=True,
                            env={**self.env, "LEDGER": str(ledger), "LOCKS": str(self.dir / "locks")})
        self.addCleanup(self.kill_load, client)
        return client

    @staticmethod
    def stop_load(client):
        client.terminate()
        client.wait(PATIENCE)

    @staticmethod
    def kill_load(client):
        if client.poll() is None:
            os.killpg(client.pid, signal.SIGKILL)
            client.wait()


def kind_of(job):
    if job["pool"] == "on-end":
        return "hook"
    return "payload" if "payload" in job else "item" if job["argv"][0] == "printf" else job["argv"][1]


def output_of(job):
    """As it is stored."""
    match kind_of(job):
        case "payload":
            return json.dumps(job["payload"]) + "\n"
        case "item":
            return "".join(item + "\n" for item in job["argv"][2:])
        case "attached" | "hook":
            return ""
        case kind:
            return f"out {job['id']}\n" + "".join(f"{n + 1}\n" for n in range({"loud": 10000, "long": 10, "ticking": 20}.get(kind, 0)))


def exit_code_of(job):
    return {"succeeded": 0, "failed": job["exit_code"]}.get(job["state"], 125)


def is_put_off(job):
    return job["pool"] == "many" and job["id"] % 3 == 0


def out_of_order(jobs, starts, ends):
    """The grouped jobs that first began before the job ahead of them had finished. Both lists are of (id, line)."""
    first_start, first_end = dict(reversed(starts)), dict(reversed(ends))
    groups = collections.defaultdict(list)
    for id in sorted(first_start):
        if jobs[id].get("group") and jobs[id]["state"] == "succeeded":
            groups[jobs[id]["group"]].append(id)
    return [later for ids in groups.values() for earlier, later in itertools.pairwise(ids)
            if first_end.get(earlier, first_start[earlier]) > first_start[later]]


def was_in_three_crashes(job):
    """Such a payload cannot be told from one that causes them."""
    return job["state"] == "interrupted" and job["deliveries"] >= 3


def unpaused(noted):
    """The jobs that began or printed between the answer to a pause and the call to resume them."""
    paused, resumed = dict(noted["paused"]), dict(noted["resuming"])
    released = min((number for number, in noted["releasing"]), default=math.inf)
    return [(id, number) for id, *_, number in noted["start"] + noted["tick"]
            if id in paused and paused[id] < number < resumed.get(id, released)]


def unedited(jobs, noted):
    """The jobs that ran, or are listed, without a change that was acknowledged."""
    places = {(id, attempt): place for id, attempt, *place in noted["place"]}
    for id, in noted["edited"]:
        if [jobs[id][name] for name in ("pool", "timeout_seconds", "retries")] != ["spare", 7200, 3]:
            yield id
    for kind, first, wanted in ("edited", 1, ["spare", "t"]), ("moved", 1, ["spare", "none"]), ("retried", 2, ["default", "none"]):
        yield from (id for id, in noted[kind] if jobs[id]["pool"] != wanted[0]
                    or any(places.get((id, attempt), wanted) != wanted for attempt in range(first, jobs[id]["attempts"] + 1)))


def miscalled_hooks(jobs, noted):
    """The scripts of --on-end that did not run once for each end, or were told of another end."""
    def end_of(batch):
        succeeded = sum(job["state"] == "succeeded" for job in batch)
        return batch[0]["state"], succeeded, len(batch) - succeeded

    batches, scripts, told = (collections.defaultdict(list) for _ in range(3))
    for job in jobs.values():
        if kind_of(job) == "hook":
            scripts[re.search(r"hook (\S+)", job["argv"][-1])[1]].append(job)
        elif job.get("on_end"):
            batches[re.search(r"hook (\S+)", json.dumps(job["on_end"]))[1]].append(job)
    for token, *end in noted["hook"]:
        told[token].append(tuple(end))
    whole = {token for token, in noted["map"]}
    for token, batch in batches.items():
        ends = [end_of(batch)]
        if kind_of(batch[0]) == "flaky" and batch[0]["attempts"] > 1:
            ends.append(("failed", 0, 1))
        elif kind_of(batch[0]) in ("item", "payload") and token not in whole:
            # A map that has lost its client may lack a part of its input, or still be open for it.
            if not scripts[token]:
                continue
            ends = [(state, *ends[0][1:]) for state, *_ in told[token][:1]] or ends
        cut = sum(script["state"] == "interrupted" for script in scripts[token])
        if (len(scripts[token]) != len(ends) or len(told[token]) < len(ends) - cut
                or collections.Counter(told[token]) - collections.Counter(ends)):
            yield token, told[token], ends
    yield from whole - set(batches)


def cksum(text):
    return subprocess.check_output("cksum", input=text.rstrip("\n") + "\n", text=True).split()


def audit(test, ledger, listing, pieces, power_cuts=0):
    """`listing` and `pieces` are from `list --json` and `log --json`, when all jobs have ended. Returns a summary.

    Without power cuts, the ledger has a line `kill` for each time that the daemon was killed or restarted.
    """
    jobs, output, noted = {job["id"]: job for job in listing}, collections.defaultdict(str), collections.defaultdict(list)
    for piece in pieces:
        output[piece["id"]] += piece.get("stdout", "") if "result" not in piece else json.dumps(piece["result"]) + "\n"
    for number, (kind, *words) in enumerate(map(str.split, ledger)):
        noted[kind].append([int(word) if word.isdigit() else word for word in words]
                           + [number] * (kind in ("start", "end", "kill", "enter", "leave", "tick", "paused", "resuming", "releasing")))
    states = collections.Counter(job["state"] for job in jobs.values())
    tokens = {id: job["payload"] if "payload" in job else job["argv"][-1] for id, job in jobs.items()}
    starts = collections.Counter((id, attempt) for id, attempt, *_ in noted["start"])

    def none(promise, offenders):
        test.assertEqual(list(offenders)[:10], [], f"{promise}; SEED={SEED}")

    none("an id that was printed is on disk", (id for id, token in noted["ack"] if tokens.get(id) != token))
    none("a refused job never runs", {token for token, in noted["refused"]} & {*tokens.values(), *(s[2] for s in noted["start"])})
    none("a job that ran is known", (id for id, _, token, _ in noted["start"] if tokens.get(id) != token))
    none("every job ends", set(states) - {"succeeded", "failed", "interrupted", "skipped", "cancelled"})
    unanswered = {token for token, in noted["unknown"]}
    none("a job is cancelled only if it has lost its caller",
         (id for id, job in jobs.items() if job["state"] == "cancelled"
          and not (kind_of(job) == "attached" and (power_cuts or tokens[id] in unanswered))))
    none("a run prints and exits as its job did", (token for token, code, *words in noted["ran"]
                                                   if code != 0 or tokens.get(words[-1]) != token or words[:-1] != ["out"]
                                                   or jobs[words[-1]]["state"] != "succeeded"))
    none("no slot is given twice", noted["shared"])
    none("a command starts once an attempt", (start for start, count in starts.items() if count > 1))
    none("it runs again only with retries left",
         (id for id, attempt in starts if attempt > 1 + (jobs[id].get("retries") or 0) + ([id] in noted["retrying"])))
    none("a job with retries left is tried again",
         (id for id, job in jobs.items() if job["state"] in ("failed", "interrupted") and job["attempts"] <= (job.get("retries") or 0)))
    none("an attempt's processes are gone before the next", noted["overlap"])

    ends = {id: number for id, number in noted["end"]}
    after = {id: job.get("after") or [] for id, job in jobs.items()} | {id: [first] for id, first in noted["behind"]}
    none("a dependent starts after its dependency", (id for id, _, _, number in noted["start"]
                                                     for first in after[id] if ends.get(first, number) >= number))
    none("it is skipped exactly if that did not succeed", (id for id, job in jobs.items() for first in after[id]
                                                           if (job["state"] == "skipped") == (jobs[first]["state"] == "succeeded")))
    none("a group's commands run in order", out_of_order(jobs, [(id, number) for id, _, _, number in noted["start"]], noted["end"]))
    none("a group's payloads run in order", out_of_order(jobs, noted["enter"], noted["leave"]))
    none("and one at a time", noted["together"])
    handled = collections.Counter(map(tuple, noted["handle"]))
    none("every payload succeeds, uncharged", (id for id, job in jobs.items()
                                               if "payload" in job and not was_in_three_crashes(job)
                                               and (job["state"], job["attempts"]) != ("succeeded", 1 + is_put_off(job))))
    none("a key makes one job", (key for key, count in collections.Counter(job.get("key") for job in jobs.values()).items()
                                 if key and count > 1))
    none("no handler sees an id twice", (seen for seen, count in handled.items() if count > 1))
    none("a job that succeeded has its output", (id for id, job in jobs.items()
                                                 if job["state"] == "succeeded" and output[id] != output_of(job)))
    none("an outcome that was reported stands", (id for id, code, *sum in noted["outcome"]
                                                 if (code not in (69, exit_code_of(jobs[id])) or
                                                     code == 0 and list(map(str, sum)) != cksum(output[id]))))
    lines = collections.Counter(job["label"] for id, job in jobs.items() for _ in output[id].splitlines())
    none("a map loses and repeats no line", noted["garbled"] + [token for token, in noted["map"] if lines[token] != 20])

    none("a sound change is accepted", noted["denied"])
    none("an edit holds", unedited(jobs, noted))
    none("a paused job neither starts nor prints", unpaused(noted))
    none("a script runs once for each end, and is told of it", miscalled_hooks(jobs, noted))
    made = collections.Counter(tokens.values())
    none("a name to coalesce by makes one job", (id for id, in noted["edited"] if made[tokens[id]] > 1))

    none("the load has every kind of work",
         (kind for kind in ("ack", "start", "handle", "outcome", "map", "resize", "ran", "slot", "leave",
                             "edited", "paused", "retried", "hook", "tick") if not noted[kind]))
    none("and groups and jobs that are put off", (pool for pool in ("default", "many") if not any(
        job["pool"] == pool and job.get("group") and job["attempts"] > 1 for job in jobs.values())))
    if power_cuts:
        unbegun = [id for id, job in jobs.items() if job["state"] == "interrupted" and kind_of(job) != "hook"
                   and (id, job["attempts"]) not in starts]
        none("few jobs are interrupted before they begin", unbegun[power_cuts * WORKERS:])
        none("some power cut hit a job", [] if any(job["state"] == "interrupted" or job.get("history") for job in jobs.values()) else [0])
        upsets = f"{power_cuts} power cuts"
    else:
        none("no command is interrupted, or tried again for nothing",
             (id for id, job in jobs.items() if kind_of(job) != "payload" and job["state"] != "cancelled"
              and (job["state"], job["attempts"]) != ("succeeded", 1 + (kind_of(job) == "flaky"))))
        kills = [number for number, in noted["kill"]]
        outlived = [(kind_of(jobs[id]), bisect.bisect(kills, ends[id]) - bisect.bisect(kills, number))
                    for id, _, _, number in noted["start"] if id in ends and kind_of(jobs[id]) != "flaky"]
        none("jobs of each kind outlive kills", (wanted for wanted, least in (("long", 3), ("nested", 1), ("attached", 1))
                                                 if not any(kind == wanted and count >= least for kind, count in outlived)))
        upsets = f"{len(kills)} kills and restarts, outlived by {sum(count > 0 for _, count in outlived)} commands"
    return f"{upsets}; {len(jobs)} jobs ({dict(states)}), {len(noted['ack'])} acknowledged, {len(noted['outcome'])} outcomes, " \
           f"{len(noted['ran'])} runs and {len(noted['map'])} maps reported, {len(noted['unknown'])} unknown; " \
           f"{len(noted['edited']) + len(noted['moved'])} edits, {len(noted['paused'])} pauses and {len(noted['hook'])} scripts"
