"""Changes to a million stored jobs; long chains and wide fan-ins."""

import json
import socket
import subprocess
import time

from rig import MILLISECONDS, SECONDS, Rig, in_turn


def beside(rig, script):
    """Returns its seconds, and the longest that `status` and a short job took meanwhile, in milliseconds."""
    began = time.perf_counter()
    with subprocess.Popen(["sh", "-ec", script], env=rig.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as work:
        delays = [(rig.sh("wpctl status"), rig.sh("wpctl run -p quick true"))]
        while work.poll() is None:
            delays.append((rig.sh("wpctl status"), rig.sh("wpctl run -p quick true")))
    assert work.returncode == 0, script
    return time.perf_counter() - began, *(1000 * max(column) for column in zip(*delays))


def a_million_stored(report):
    with Rig() as rig:
        rig.start('max_workers = 0; queue = "unbounded"; }; other = { max_workers = 0; queue = "unbounded"; };'
                  'quick = { min_workers = 1;')
        rig.sh("seq 1000000 | wpctl map --detach --label all /bin/true 2>&1")
        for command in "edit --to other", "edit --delay 1h", "pause", "resume", "cancel", "list", "retry", "cancel", "clean":
            seconds, status, job = beside(rig, f"wpctl {command} --label all")
            report.figure(f"{command} of 1,000,000 jobs", SECONDS, seconds)
            report.figure("  the slowest status meanwhile", MILLISECONDS, status, at_most=250)
            report.figure("  the slowest run meanwhile", MILLISECONDS, job, at_most=250)


def graphs(report):
    def milliseconds_a_job(count, after):
        with Rig() as rig, socket.socket(socket.AF_UNIX) as wpd:
            rig.start("max_workers = 2;")
            rig.sh("wpctl pause")
            wpd.connect(rig.env["WPD_SOCKET"])
            began = time.perf_counter()
            for job in range(1, count + 1):
                parameters = {"argv": ["/bin/true"], "after": after(job, count)}
                wpd.sendall(json.dumps({"method": "io.wpd.Manager.Submit", "parameters": parameters}).encode() + b"\0")
                assert json.loads(wpd.recv(4096)[:-1])["parameters"]["id"] == job
            rig.sh(f"wpctl resume; wpctl wait {count}")
            return 1000 * (time.perf_counter() - began) / count

    for what, after in (("chain", lambda job, count: [job - 1] * (job > 1)),
                        ("fan-in", lambda job, count: list(range(1, count)) if job == count else [])):
        long, short = in_turn(lambda: milliseconds_a_job(5000, after), lambda: milliseconds_a_job(200, after), rounds=2)
        report.compare(f"a job in a {what} of 5,000", MILLISECONDS, long, "one of 200", short, at_most=1.25)


GROUPS = [ a_million_stored, graphs]
