"""max_workers = "auto" beside the best fixed size, and the advice for a pool of a fixed size."""

import contextlib
import json
import os
import pathlib
import socketserver
import threading
import time
import timeit

import loads
from rig import RATE, Rig, handler

CPUS = len(os.sched_getaffinity(0))
PLACES, QUERY_SECONDS, WAIT_SECONDS = 8, 0.1, 0.25
CLIMB_SECONDS = 10
WORKERS = "{:.0f}"


@contextlib.contextmanager
def service():
    """Yields the port of a service that works on eight queries at a time, and makes the others wait."""
    places = threading.Semaphore(PLACES)

    class Query(socketserver.BaseRequestHandler):
        def handle(self):
            with places:
                time.sleep(QUERY_SECONDS)

    class Server(socketserver.ThreadingTCPServer):
        request_queue_size = 1024

    with Server(("127.0.0.1", 0), Query) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_address[1]
        server.shutdown()


class Commands:
    name, settings, rounds = "commands", "", 15000
    SCRIPTS = {"compute": "i=0; while [ $i -lt {} ]; do i=$((i + 1)); done", "wait": "sleep {}",
               "query": "bash -c 'read </dev/tcp/127.0.0.1/{} || :'"}

    def compute_seconds(self):
        with Rig() as rig:
            return min(rig.sh(self.SCRIPTS["compute"].format(self.rounds)) for _ in range(5))

    def queue(self, rig, job, label):
        (rig.dir / label).write_text("; ".join(self.SCRIPTS[step].format(argument) for step, argument in job.items()))
        rig.sh(f"seq {30000 * CPUS} | wpctl map --detach --label {label} sh {label} 2>&1")


class Handlers:
    name, rounds = "handlers", 600000
    settings = handler("python3", "-IS", pathlib.Path(loads.__file__).resolve())

    def compute_seconds(self):
        return min(timeit.repeat(lambda: loads.compute(self.rounds), number=1))

    def queue(self, rig, job, label):
        rig.sh(f"yes '{json.dumps(job)}' | head -n {30000 * CPUS} | wpctl map --detach --label {label} 2>&1")


class Pool(Rig):
    """A daemon whose default pool has a backlog of one job, and starts on it only when it is resumed."""

    def __init__(self, kind, size, job):
        super().__init__()
        self.start(f"max_workers = {json.dumps(size)}; {kind.settings}", top="stop_timeout = 0;")
        self.sh("wpctl pause")
        kind.queue(self, job, "first")

    def figures(self):
        return self.status()["pools"][0]

    def resume(self, seconds):
        self.sh("wpctl resume")
        time.sleep(seconds)

    def rate(self, seconds):
        before, began = self.figures()["counters"]["succeeded"], time.perf_counter()
        time.sleep(seconds)
        return (self.figures()["counters"]["succeeded"] - before) / (time.perf_counter() - began)

    def fixed_rate(self, seconds):
        self.resume(0)
        while any(worker["state"] == "starting" for worker in self.figures()["workers"]):
            time.sleep(0.1)
        time.sleep(0.5)
        return self.rate(seconds)


def fixed_rate(kind, size, job, seconds):
    with Pool(kind, size, job) as pool:
        return pool.fixed_rate(seconds)


def best_size(kind, job, sizes):
    return max(sizes, key=lambda size: fixed_rate(kind, size, job, 1.5)) if len(sizes) > 1 else sizes[0]


def compare(report, what, kind, job, size, ours):
    """The best size is measured anew, as the winner of a sweep has also been lucky."""
    report.compare(what, RATE, ours, f"the best size, {size}", fixed_rate(kind, size, job, 5), at_least=0.9)


def from_cold(report, what, kind, job, sizes):
    """Returns the rate, the most workers that the pool had, and the best fixed size."""
    size = best_size(kind, job, sizes)
    with Pool(kind, "auto", job) as pool:
        pool.resume(CLIMB_SECONDS)
        rate, figures = pool.rate(5), pool.figures()
    compare(report, f"auto, {kind.name}, {what}: {figures['max_workers']} workers", kind, job, size, rate)
    return rate, figures["peak_workers"], size


def after_change(report, kind, first, second, size):
    with Pool(kind, "auto", first) as pool:
        kind.queue(pool, second, "second")
        pool.resume(5)
        pool.sh("wpctl cancel --label first")
        time.sleep(CLIMB_SECONDS)
        rate, figures = pool.rate(5), pool.figures()
    compare(report, f"auto, {kind.name}, CPU-bound and then waiting: {figures['max_workers']} workers", kind, second, size, rate)


def five_loads(report, kind):
    computing, waiting = {"compute": kind.rounds}, {"wait": WAIT_SECONDS}
    from_cold(report, "CPU-bound", kind, computing, [CPUS, 2 * CPUS])
    from_cold(report, "half and half", kind, {**computing, "wait": round(kind.compute_seconds(), 3)}, [3 * CPUS, 6 * CPUS])
    with service() as port:
        _, peak, _ = from_cold(report, "eight places", kind, {"query": port}, [12, 24])
    report.figure("  the most workers that it had", WORKERS, peak, at_most=31)

    rate, _, size = from_cold(report, "waiting", kind, waiting, [256])
    report.compare("  the same", RATE, rate, "the default pool", fixed_rate(kind, CPUS, waiting, 2), at_least=5)
    with Rig() as rig:
        rig.need("parallel")
        count = 8 * CPUS
        theirs = count / rig.sh(f"yes {WAIT_SECONDS} | head -n {count} | parallel --will-cite sleep")
    report.compare("  the same", RATE, rate, "GNU parallel", theirs, at_least=5)
    after_change(report, kind, computing, waiting, size)


def with_commands(report):
    five_loads(report, Commands())


def with_handlers(report):
    five_loads(report, Handlers())


def advice(report):
    """Follows the advice from one worker, until there has been none for five seconds."""
    kind = Commands()
    job = {"compute": kind.rounds, "wait": round(9 * kind.compute_seconds(), 3)}
    size = best_size(kind, job, [12 * CPUS, 24 * CPUS])
    with Pool(kind, 1, job) as pool:
        pool.resume(0)
        patience = time.monotonic() + 5
        while time.monotonic() < patience:
            time.sleep(0.5)
            figures = pool.figures()
            if change := figures.get("advised_max_workers", figures["max_workers"]) - figures["max_workers"]:
                pool.sh(f"wpctl {'add' if change > 0 else 'remove'} {abs(change)}")
                patience = time.monotonic() + 5
        rate = pool.rate(5)
    report.compare(f"waiting 90%, advised from 1 to {figures['max_workers']} workers", RATE, rate, f"the best size, {size}",
                   fixed_rate(kind, size, job, 5), at_least=0.87)


GROUPS = [with_commands, with_handlers, advice]
