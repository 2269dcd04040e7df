"""Daemons to measure, timing that is fair to both sides, and the table."""

import contextlib
import json
import os
import pathlib
import pwd
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("WPD_BUILD", "build")
ROUNDS = 5


class Rig:
    """A scratch directory beside the build, so that flushes reach a real disk, with a wpd and a task-spooler."""

    def __init__(self, parent=BUILD):
        self.dir = pathlib.Path(tempfile.mkdtemp(prefix="wpd-bench-", dir=parent))
        self.env = {"PATH": f"{BUILD}:/usr/bin:/bin", "HOME": str(self.dir), "WPD_SOCKET": str(self.dir / "wpd.sock"),
                    "TS_SOCKET": str(self.dir / "tsp.sock"), "TMPDIR": str(self.dir)}
        self.daemon = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        if (self.dir / "tsp.sock").exists():
            self.sh("tsp -K")
        shutil.rmtree(self.dir)

    def need(self, program):
        if not shutil.which(program, path=self.env["PATH"]):
            sys.exit(f"{program} is missing; run `make deps-bench`")

    def start(self, pool="", top="", open_files=None, cgroup=None, other_pools=""):
        """Returns the seconds until the daemon answers."""
        (self.dir / "wpd.conf").write_text(f"{top} pools = {{ default = {{ {pool} }}; {other_pools} }};\n")
        limit = ["prlimit", f"--nofile={open_files}:"] if open_files else []
        enter = ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@" --delegated', "-"] if cgroup else []
        began = time.perf_counter()
        self.daemon = subprocess.Popen([*enter, *limit, BUILD / "wpd", "--dir", self.dir], stderr=subprocess.DEVNULL, env=self.env)
        while subprocess.run(["wpctl", "status"], env=self.env, capture_output=True).returncode:
            if self.daemon.poll() is not None:
                sys.exit("wpd did not start")
            time.sleep(0.002)
        return time.perf_counter() - began

    def stop(self):
        if self.daemon:
            self.daemon.terminate()
            self.daemon.wait()
        self.daemon = None

    def sh(self, script):
        """Returns the seconds that it took."""
        began = time.perf_counter()
        subprocess.run(["sh", "-ec", script], env=self.env, cwd=self.dir, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    def status(self):
        return json.loads(subprocess.check_output(["wpctl", "status", "--json"], env=self.env))

    def proc_total(self, field, pattern="status"):
        """The sum of a field over status files of the daemon."""
        total = 0
        for path in pathlib.Path(f"/proc/{self.daemon.pid}").glob(pattern):
            with contextlib.suppress(FileNotFoundError):
                total += sum(int(line.split()[1]) for line in path.read_text().splitlines() if line.startswith(field + ":"))
        return total

    def megabytes(self):
        return self.proc_total("VmRSS") * 1024 / 1e6


def loop(count, command):
    return f"i=0; while [ $i -lt {count} ]; do {command}; i=$((i + 1)); done"


def handler(*words):
    return f"handler = {json.dumps([str(word) for word in words])}; user = {json.dumps(pwd.getpwuid(os.geteuid()).pw_name)};"


def in_turn(*contenders, rounds=ROUNDS):
    """Runs each once to warm up and then in turn, so that all meet the same machine. Returns their medians."""
    results = [[contender() for contender in contenders] for _ in range(rounds + 1)]
    return [statistics.median(figures) for figures in zip(*results[1:])]


class Report:
    def __init__(self):
        self.met = self.missed = 0
        self.line("", "wpd", "peer", "", "ratio", "target")

    @staticmethod
    def line(what, ours, peer, theirs, ratio, target):
        print(f"{what:56}{ours:>11}  {peer:22}{theirs:>11}{ratio:>7}  {target}".rstrip(), flush=True)

    def judge(self, value, at_least, at_most):
        if at_least is None and at_most is None:
            return ""
        met = value >= at_least if at_most is None else value <= at_most
        self.met, self.missed = self.met + met, self.missed + (not met)
        return (f">= {at_least:g}" if at_most is None else f"<= {at_most:g}") + ("" if met else "  MISSED")

    def compare(self, what, unit, ours, peer, theirs, at_least=None, at_most=None):
        self.line(what, unit.format(ours), peer, unit.format(theirs), f"{ours / theirs:.2f}",
                  self.judge(ours / theirs, at_least, at_most))

    def figure(self, what, unit, value, at_most=None):
        self.line(what, unit.format(value), "", "", "", self.judge(value, None, at_most))


RATE, MILLISECONDS, SECONDS, KILOBYTES, MEGABYTES = "{:,.0f}/s", "{:.2f} ms", "{:.2f} s", "{:.0f} kB", "{:.1f} MB"
