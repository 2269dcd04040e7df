"""Commands as jobs, beside xargs, task-spooler and GNU parallel."""

import time

from rig import MEGABYTES, MILLISECONDS, RATE, Rig, in_turn, loop


def rate(rig, count, script):
    return lambda: count / rig.sh(script.replace("COUNT", str(count)))


def spool(rig, count, workers):
    """A new server each time, and no output files: task-spooler at its best."""
    def measure():
        rig.sh(f"tsp -S {workers}")
        seconds = rig.sh(loop(count, "tsp -n /bin/true") + "; tsp -w")
        rig.sh("tsp -K; while [ -e tsp.sock ]; do sleep 0.01; done")
        return count / seconds

    rig.need("tsp")
    return measure


def map_with_eight_workers(report):
    with Rig() as rig:
        rig.need("parallel")
        rig.start("max_workers = 8;")
        ours, xargs, tsp, parallel = in_turn(
            rate(rig, 5000, "seq COUNT | wpctl map /bin/true"),
            rate(rig, 5000, "seq COUNT | xargs -n1 -P8 /bin/true"),
            spool(rig, 1000, 8),
            rate(rig, 500, "seq COUNT | parallel --will-cite --ungroup -j8 /bin/true"))
        what = "map /bin/true, 8 workers"
        report.compare(what, RATE, ours, "GNU parallel -u", parallel, at_least=6)
        report.compare(what, RATE, ours, "task-spooler", tsp, at_least=2)
        report.compare(what, RATE, ours, "xargs -n1 -P8", xargs, at_least=1.15)


def map_with_two_workers(report):
    with Rig() as rig:
        rig.start("max_workers = 2;")
        ours, xargs = in_turn(rate(rig, 5000, "seq COUNT | wpctl map /bin/true"),
                              rate(rig, 5000, "seq COUNT | xargs -n1 -P2 /bin/true"))
        report.compare("map /bin/true, 2 workers", RATE, ours, "xargs -n1 -P2", xargs, at_least=0.92)


def map_beside_long_jobs(report):
    with Rig() as shared, Rig() as alone:
        shared.start("max_workers = 4;")
        alone.start("max_workers = 2;")
        shared.sh("wpctl submit sleep 10000; wpctl submit sleep 10000")
        ours, theirs = in_turn(*(rate(rig, 2000, "seq COUNT | wpctl map /bin/true") for rig in (shared, alone)))
        report.compare("map /bin/true, 2 of 4 workers on long jobs", RATE, ours, "2 workers", theirs, at_least=0.85)
        shared.sh("wpctl cancel --all")


def map_with_output(report):
    with Rig() as rig:
        rig.need("parallel")
        rig.start("max_workers = 4;")
        rig.sh("find /usr/include -type f | head -n 600 >files")
        for what, items, count, command in (("map -k sha256sum, 4 workers", "cat files", 600, "sha256sum"),
                                            ("map -k, 1 MB of output each, 4 workers", "yes /dev/zero | head -n COUNT", 200, "head -c 1000000")):
            ours, parallel = in_turn(rate(rig, count, f"{items} | wpctl map -k {command}"),
                                     rate(rig, count, f"{items} | parallel --will-cite -k -j4 {command}"))
            report.compare(what, RATE, ours, "GNU parallel -k", parallel)


def one_job_at_a_time(report):
    with Rig() as rig:
        rig.start("max_workers = 8;")
        ours, tsp = in_turn(rate(rig, 1000, loop("COUNT", "wpctl submit /bin/true") + "; wpctl wait --idle"), spool(rig, 1000, 8))
        report.compare("submit in a shell loop", RATE, ours, "task-spooler", tsp, at_least=0.9)
        ours, tsp = in_turn(lambda: rig.sh(loop(1000, "wpctl status")), lambda: rig.sh(loop(1000, "tsp -l")))
        report.compare("status", MILLISECONDS, ours, "tsp -l", tsp, at_most=1.5)
        ours, tsp = in_turn(lambda: 2 * rig.sh(loop(500, "wpctl run /bin/true")),
                            lambda: 2 * rig.sh(loop(500, "tsp -nf /bin/true") + "; tsp -C"))
        report.compare("run", MILLISECONDS, ours, "tsp -nf", tsp)


def idle(report):
    def wakeups():
        return rig.proc_total("voluntary_ctxt_switches", "task/*/status")

    with Rig() as rig:
        rig.start()
        report.figure("memory, idle after starting", MEGABYTES, rig.megabytes(), at_most=8)
        rig.sh("seq 20000 | wpctl map /bin/true; wpctl list --all")
        time.sleep(5)
        before = wakeups()
        time.sleep(10)
        report.figure("memory, idle after 20,000 jobs", MEGABYTES, rig.megabytes(), at_most=8)
        report.figure("wake-ups in 10 idle seconds", "{}", wakeups() - before, at_most=0)


GROUPS = [map_with_eight_workers, map_with_two_workers, map_beside_long_jobs, map_with_output, one_job_at_a_time, idle]
