"""Checks the promises of wpd(8) against what the jobs, handlers and clients of load.sh have noted."""

import collections
import json
import os
import pathlib
import random
import signal
import subprocess

from handling import ME, handler
from harness import DaemonTest, pools

HERE = pathlib.Path(__file__).resolve().parent
SEED = int(os.environ.get("SEED") or random.randrange(1 << 32))
WORKERS = 4  # at most, as load.sh resizes the pool


def config(here, ledger, user=ME, more=""):
    return pools(default=f'max_workers = 3; retry_delay = "1ms"; {more}',
                 warm=handler([here / "handler.sh"], user) + f'max_workers = 2; environment = ["LEDGER={ledger}"]; {more}')


class Loaded(DaemonTest):
    def start_load(self, ledger):
        (self.dir / "locks").mkdir(exist_ok=True)
        client = self.spawn(program=HERE / "load.sh", start_new_session=True,
                            env={**self.env, "LEDGER": str(ledger), "LOCKS": str(self.dir / "locks")})
        self.addCleanup(self.stop_load, client)
        return client

    @staticmethod
    def stop_load(client):
        if client.poll() is None:
            os.killpg(client.pid, signal.SIGKILL)
            client.wait()


def output_of(job):
    if "payload" in job:
        return json.dumps(job["payload"]) + "\n"
    if job["argv"][0] == "echo":
        return job["argv"][1] + "\n"
    return f"out {job['id']}\n" + "".join(f"{n}\n" for n in range(1, 10001)) * (job["argv"][1] == "loud")


def exit_code_of(job):
    return {"succeeded": 0, "failed": job["exit_code"]}.get(job["state"], 125)


def was_in_three_crashes(job):
    """Such a payload cannot be told from one that causes them."""
    return job["state"] == "interrupted" and job["deliveries"] >= 3


def cksum(text):
    return subprocess.check_output("cksum", input=text.rstrip("\n") + "\n", text=True).split()


def audit(test, ledger, listing, pieces, crashes):
    """`listing` and `pieces` are from `list --json` and `log --json`, when all jobs have ended. Returns a summary."""
    jobs, output, noted = {job["id"]: job for job in listing}, collections.defaultdict(str), collections.defaultdict(list)
    for piece in pieces:
        output[piece["id"]] += piece.get("stdout", "") if "result" not in piece else json.dumps(piece["result"]) + "\n"
    for number, (kind, *words) in enumerate(map(str.split, ledger)):
        noted[kind].append([int(word) if word.isdigit() else word for word in words] + [number] * (kind in ("start", "end")))
    states = collections.Counter(job["state"] for job in jobs.values())
    tokens = {id: job["payload"] if "payload" in job else job["argv"][-1] for id, job in jobs.items()}
    starts = collections.Counter((id, attempt) for id, attempt, *_ in noted["start"])

    def none(promise, offenders):
        test.assertEqual(list(offenders)[:10], [], f"{promise}; SEED={SEED}")

    none("an id that was printed is on disk", (id for id, token in noted["ack"] if tokens.get(id) != token))
    none("a refused job never runs", {token for token, in noted["refused"]} & {*tokens.values(), *(s[2] for s in noted["start"])})
    none("a job that ran is known", (id for id, _, token, _ in noted["start"] if tokens.get(id) != token))
    none("every job ends", set(states) - {"succeeded", "failed", "interrupted", "skipped"})
    none("a command starts once an attempt", (start for start, count in starts.items() if count > 1))
    none("it runs again only with retries left", (id for id, attempt in starts if attempt > 1 + (jobs[id].get("retries") or 0)))
    none("a job with retries left is tried again",
         (id for id, job in jobs.items() if job["state"] in ("failed", "interrupted") and job["attempts"] <= (job.get("retries") or 0)))
    unbegun = [id for id, job in jobs.items() if job["state"] == "interrupted" and (id, job["attempts"]) not in starts]
    none("few jobs are interrupted before they begin", unbegun[crashes * WORKERS:])
    none("an attempt's processes are gone before the next", noted["overlap"])

    ends = {id: number for id, number in noted["end"]}
    none("a dependent starts after its dependency", (id for id, _, _, number in noted["start"]
                                                     for first in jobs[id].get("after") or [] if ends.get(first, number) >= number))
    none("it is skipped exactly if that did not succeed", (id for id, job in jobs.items() for first in job.get("after") or []
                                                           if (job["state"] == "skipped") == (jobs[first]["state"] == "succeeded")))
    handled = collections.Counter(map(tuple, noted["handle"]))
    none("every payload succeeds, uncharged", (id for id, job in jobs.items()
                                               if "payload" in job and (job["state"], job["attempts"]) != ("succeeded", 1)
                                               and not was_in_three_crashes(job)))
    none("a key makes one job", (key for key, count in collections.Counter(job.get("key") for job in jobs.values()).items()
                                 if key and count > 1))
    none("no handler sees an id twice", (seen for seen, count in handled.items() if count > 1))
    none("a job that succeeded has its output", (id for id, job in jobs.items()
                                                 if job["state"] == "succeeded" and output[id] != output_of(job)))
    none("an outcome that was reported stands", (id for id, code, *sum in noted["outcome"]
                                                 if (code not in (69, exit_code_of(jobs[id])) or
                                                     code == 0 and list(map(str, sum)) != cksum(output[id]))))
    sizes = collections.Counter(job["label"] for job in jobs.values())
    none("a map loses and repeats no line", noted["garbled"] + [token for token, in noted["map"] if sizes[token] != 20])

    none("the load has every kind of work", (kind for kind in ("ack", "start", "handle", "outcome", "map", "resize") if not noted[kind]))
    none("some crash hit a job", [] if any(job["state"] == "interrupted" or job.get("history") for job in jobs.values()) else [0])
    return f"{crashes} crashes, {len(jobs)} jobs ({dict(states)}), {len(noted['ack'])} acknowledged, " \
           f"{len(noted['outcome'])} outcomes and {len(noted['map'])} maps reported, {len(noted['unknown'])} unknown"
