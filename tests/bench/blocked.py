"""Short jobs beside 100,000 that are blocked, in each way that there is, against a daemon with none."""

import contextlib
import json
import socket
import time

from rig import MILLISECONDS, Rig, handler, in_turn, loop

COUNT, CLIENTS, SETS_OF_NEEDS = 100_000, 100, 1000
FAILING = handler("sh", "-c", r"""echo >&4; exec sed -u 's/,"attempt".*/,"error":"no"}/' <&3 >&4""")
TOP = "resources = { gpu = { slots = 1; }; memory = { slots = 1000000; }; licence = { slots = 2; }; };"

# Two of the default pool's workers are taken throughout: by the holder of the GPU, and by a second long job.
DEFAULT_POOL = "max_workers = 4;"
OTHER_POOLS = f'failing = {{ {FAILING} retries = 1; retry_delay = "1h"; }};'
HOLDER = 1


def submit_singly(rig, parameters_of):
    """As separate submissions, which share nothing in the daemon."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(CLIENTS)]
        for client in clients:
            client.connect(rig.env["WPD_SOCKET"])
        for first in range(0, COUNT, CLIENTS):
            for number, client in enumerate(clients, first):
                call = {"method": "io.wpd.Manager.Submit", "parameters": parameters_of(number)}
                client.sendall(json.dumps(call).encode() + b"\0")
            for client in clients:
                assert "id" in json.loads(client.recv(4096)[:-1])["parameters"]


def command(**options):
    return {"argv": ["true"], "label": "blocked", **options}


WAYS = {
    "a delay": lambda number: command(delay="1h"),
    "a dependency": lambda number: command(after=[HOLDER]),
    "a resource": lambda number: command(need=["gpu"]),
    "a back-off": lambda number: {"pool": "failing", "payload": number},
    "a nested wait": lambda number: command(delay="1h"),
    # That is the limit. It counts the sets of the holder, of the jobs without needs, and of the probe that has one.
    "1,000 sets of needs": lambda number: command(need=["gpu", f"memory={1 + number % (SETS_OF_NEEDS - 3)}"]),
}


def pools_of(rig):
    return {pool["name"]: pool for pool in rig.status()["pools"]}


def prepare(rig, way=None):
    rig.start(DEFAULT_POOL, TOP, other_pools=OTHER_POOLS)
    rig.sh("wpctl submit --need gpu sleep 10000")
    if way:
        submit_singly(rig, WAYS[way])
    rig.sh(f"wpctl submit {'wpctl wait --label blocked' if way == 'a nested wait' else 'sleep 10000'}")
    while not is_settled(pools_of(rig), way):
        time.sleep(0.1)


def is_settled(pools, way):
    if way == "a nested wait":
        return any(worker.get("lends") for worker in pools["default"]["workers"])
    return pools["default"]["running"] == 2 and pools["failing"]["waiting"] == (COUNT if way == "a back-off" else 0)


def beside_blocked_jobs(report):
    probes = [("run true", 300, loop(300, "wpctl run true")), ("map", 2000, "seq 2000 | wpctl map true")]
    with_needs = [("map with a need", 2000, "seq 2000 | wpctl map --need licence true")]

    for way in WAYS:
        with Rig() as blocked, Rig() as free:
            prepare(blocked, way)
            prepare(free)
            for what, count, script in probes + with_needs * ("needs" in way):
                ours, theirs = in_turn(lambda: 1000 * blocked.sh(script) / count, lambda: 1000 * free.sh(script) / count)
                report.compare(f"{what}, 100,000 blocked by {way}", MILLISECONDS, ours, "none blocked", theirs, at_most=1.25)
            for rig in blocked, free:
                rig.sh("wpctl cancel --all")


GROUPS = [beside_blocked_jobs]
