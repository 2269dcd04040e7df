"""A million queued jobs and a thousand busy workers, beside an empty daemon."""

import time

from rig import MEGABYTES, MILLISECONDS, SECONDS, Rig, in_turn, loop


def a_million_queued(report):
    settings = 'max_workers = 2; queue = "unbounded";'

    with Rig() as full, Rig() as empty:
        for rig in full, empty:
            rig.start(settings)
            rig.sh("wpctl pause")
        report.figure("queueing 1,000,000 jobs with map", SECONDS, full.sh("seq 1000000 | wpctl map --detach /bin/true 2>&1"))
        report.figure("memory with them queued", MEGABYTES, full.megabytes(), at_most=100)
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


def a_thousand_busy(report):
    with Rig() as rig:
        rig.start("max_workers = 1000;", open_files=1024)
        began = time.perf_counter()
        rig.sh("yes 1000 | head -n 1000 | wpctl map --detach sleep")
        while sum(bool(worker["pid"]) for worker in rig.status()["pools"][0]["workers"]) < 1000:
            time.sleep(0.05)
        report.figure("starting 1,000 workers and their jobs", SECONDS, time.perf_counter() - began)
        report.figure("status with them busy", MILLISECONDS, 10 * rig.sh(loop(100, "wpctl status")), at_most=50)
        report.figure("memory with them busy", MEGABYTES, rig.megabytes())
        rig.sh("wpctl cancel -p default")


GROUPS = [a_million_queued, a_thousand_busy]
