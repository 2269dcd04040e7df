"""The Python package and the features of an application's queue, beside BullMQ, Redis Streams, Celery and RQ."""

import subprocess
import sys

from brokers import Redis
from handlers import brokered, call, mapped, small, submit_singly
from rig import RATE, ROOT, SECONDS, Rig, handler, in_turn

HERE, BULLMQ = ROOT / "tests/bench", ROOT / "build/bullmq/node_modules"
JOB_SECONDS = 0.2


def served(function, settings):
    return handler("python3", "-B", HERE / "served.py", function) + f'environment = ["PYTHONPATH={ROOT}/ctl/python"];' + settings


def peer(rig, *command):
    """Returns a function that runs a peer's program on a fresh Redis that flushes each second. It prints its rate."""
    def measure():
        with Redis(rig, 1, workers=0, flushes="everysec") as redis:
            run = subprocess.run([str(word) for word in (*command, redis.path)], cwd=HERE, stdout=subprocess.PIPE,
                                 env={**rig.env, "NODE_PATH": str(BULLMQ), "PYTHONWARNINGS": "ignore"})
            return float(run.stdout) if run.returncode == 0 else sys.exit(f"{command[1]} failed; run `make deps-bench`")

    return measure


def waiting_jobs(report):
    """Each run is long enough for the last wave of jobs, which nothing overlaps, to count for little."""
    for concurrency, count in (5000, 50000), (500, 10000):
        with Rig() as rig:
            rig.start(served("wait", f"concurrency = {concurrency}; min_workers = 1; max_workers = 1;"))
            ours, bullmq = in_turn(mapped(rig, small(count)), peer(rig, "node", "bullmq.js", concurrency, count),
                                   rounds=1 if concurrency == 500 else 3)
            what = f"200 ms jobs, an asyncio handler, {concurrency:,} at once"
            report.compare(what, RATE, ours, "BullMQ", bullmq, at_least=2 if concurrency == 5000 else None)
            if concurrency == 500:
                report.compare(what, RATE, ours, "the ideal", concurrency / JOB_SECONDS, at_least=0.95)


def tiny_jobs(report):
    with Rig() as rig, Rig() as batches:
        rig.start(served("echo", "min_workers = 2; max_workers = 2;"))
        batches.start(served("echo_all", "min_workers = 2; max_workers = 2;"))
        ours, batched, keeping, redis = in_turn(
            mapped(rig, small(400000)), mapped(batches, small(400000)),
            *(brokered(lambda keeps=keeps: Redis(rig, 64, keeps), small(100000)) for keeps in (True, False)), rounds=3)
        what = "tiny jobs, 2 handlers with wpd.serve"
        report.compare(what, RATE, ours, "Redis, 64 at a time", redis, at_least=3)
        report.compare("the same; peer keeps results", RATE, ours, "Redis, 64 at a time", keeping)
        report.compare("the same, batch=True", RATE, batched, "Redis, 64 at a time", redis)
        report.compare(what, RATE, ours, "Celery", peer(rig, "python3", "task_queues.py", "celery", 4000)(), at_least=3)
        report.compare(what, RATE, ours, "RQ", peer(rig, "python3", "task_queues.py", "rq", 2000)(), at_least=3)


def many_groups(report):
    """A group belongs to a submission, so both sides submit singly. The pool is paused until all the jobs are queued."""
    count = 100000

    def seconds(groups):
        numbers = iter(range(count))

        def request(payload):
            return call(b"Submit", b'{"group":"customer-%d","payload":%b}' % (next(numbers) % groups, payload))

        with Rig() as rig:
            rig.start(served("echo", "min_workers = 2; max_workers = 2;"))
            rig.sh("wpctl pause 2>&1")
            queueing = count / submit_singly(rig.dir / "wpd.sock", request, count, lambda: None)
            return queueing, rig.sh("wpctl resume 2>&1; wpctl wait --idle")

    rounds = [(seconds(count), seconds(1)) for _ in range(2)]
    for phase, what in enumerate(["submitting", "running"]):
        many, one = (min(figures[side][phase] for figures in rounds) for side in (0, 1))
        report.compare(f"{what} 100,000 jobs, each in a group of its own", SECONDS, many, "all in one group", one, at_most=1.25)


GROUPS = [waiting_jobs, tiny_jobs, many_groups]
