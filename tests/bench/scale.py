"""A million queued jobs and a thousand busy workers, beside an empty daemon."""

import pathlib
import signal
import sys
import time

from rig import KILOBYTES, MEGABYTES, MILLISECONDS, SECONDS, Rig, in_turn, loop


def a_million_queued(report):
    settings = 'max_workers = 2; queue = "unbounded";'

    with Rig() as full, Rig() as empty:
        for rig in full, empty:
            rig.start(settings)
            rig.sh("wpctl pause")
        queueing = full.sh("seq 1000000 | wpctl map --detach /bin/true 2>&1")
        report.figure("queueing 1,000,000 jobs with map", SECONDS, queueing)
        report.figure("memory with them queued", MEGABYTES, full.megabytes(), at_most=100)
        report.figure("list --all of them, in at most twice that time", SECONDS, full.sh("wpctl list --all >/dev/null"),
                      at_most=round(2 * queueing, 2))
        full.stop()
        report.figure("restart with them queued", SECONDS, full.start(settings), at_most=3)
        report.figure("memory after the restart", MEGABYTES, full.megabytes(), at_most=100)

        def milliseconds(rig, count, script):
            return lambda: 1000 * rig.sh(script) / count

        # The new jobs pass the million, and the pool is paused again as they end.
        dispatch = "seq 2000 | wpctl map --detach --priority 1 --label $$ /bin/true; wpctl resume; wpctl wait --label $$; wpctl pause"
        for what, count, script in (("submit", 500, loop(500, "wpctl submit /bin/true")),
                                    ("status", 500, loop(500, "wpctl status")), ("dispatch", 2000, dispatch)):
            script = f"exec 2>&1; {script}"
            ours, theirs = in_turn(milliseconds(full, count, script), milliseconds(empty, count, script))
            report.compare(f"{what} with them queued", MILLISECONDS, ours, "an empty queue", theirs, at_most=1.25)
            empty.sh("wpctl cancel -p default")
        report.figure("cancelling them", SECONDS, full.sh("wpctl cancel -p default"))


def await_processes(rig, count):
    """Returns the pids of the running commands."""
    while len(pids := {worker["pid"] for worker in rig.status()["pools"][0]["workers"] if worker["pid"]}) < count:
        time.sleep(0.05)
    return pids


def a_thousand_busy(report):
    def start():
        rig.start("max_workers = 1000;", open_files=1024)

    def restart():
        began = time.perf_counter()
        rig.daemon.send_signal(signal.SIGUSR2)
        rig.daemon.wait()
        start()
        if await_processes(rig, 1000) != pids:
            sys.exit("the restart has replaced commands")
        return time.perf_counter() - began

    with Rig() as rig:
        start()
        began = time.perf_counter()
        rig.sh("yes 1000 | head -n 1000 | wpctl map --detach sleep")
        pids = await_processes(rig, 1000)
        report.figure("starting 1,000 workers and their jobs", SECONDS, time.perf_counter() - began)
        report.figure("status with them busy", MILLISECONDS, 10 * rig.sh(loop(100, "wpctl status")), at_most=50)
        report.figure("memory with them busy", MEGABYTES, rig.megabytes())
        report.figure("restart with them busy", SECONDS, *in_turn(restart), at_most=2)
        rig.sh("wpctl cancel -p default")


def an_idle_runner(report):
    """Its own memory is the pages that no other process maps. There are two runners, so that they share their code."""
    def kilobytes():
        rollups = [pathlib.Path(f"/proc/{socket.stem}/smaps_rollup").read_text() for socket in rig.dir.glob("runners/*.sock")]
        return max(sum(int(line.split()[1]) for line in rollup.splitlines() if line.startswith("Private_"))
                   for rollup in rollups) * 1024 / 1e3

    with Rig() as rig:
        rig.start("min_workers = 2; max_workers = 2;")
        rig.sh("wpctl run true")
        report.figure("memory of an idle runner", KILOBYTES, kilobytes(), at_most=300)
        rig.sh("for size in 16K 30M; do wpctl wait $(wpctl submit --shell \"head -c $size /dev/zero | tee /dev/stderr\"); done")
        report.figure("the same after a job with 60 MB of output", KILOBYTES, kilobytes(), at_most=300)


GROUPS = [a_million_queued, a_thousand_busy, an_idle_runner]
