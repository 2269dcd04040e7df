"""A private daemon for each test, and ways to wait for what it does."""

import contextlib
import fcntl
import json
import os
import pathlib
import pty
import select
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import termios
import time
import unittest

import interface

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("WPD_BUILD", "build")
WPD, WPCTL = str(BUILD / "wpd"), str(BUILD / "wpctl")
PATIENCE = int(os.environ.get("PATIENCE", 120))  # seconds; reached only by a test that fails
MIB = 1 << 20
SANITIZED = BUILD.name.startswith(("address", "thread"))

# For a test that moves hundreds of megabytes through the main thread alone.
not_with_thread_sanitizer = unittest.skipIf(BUILD.name == "thread", "it takes minutes there, and runs in the other builds")

# A shell that runs the tests in the background ignores these, and so would all that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def until(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline, pause = time.monotonic() + PATIENCE, 0.001
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return value


def slow(test):
    """Has the test started before the others, so that the run does not end by waiting for it alone."""
    test.slow = True
    return test


def proc_status(pid):
    """The fields of /proc/PID/status, or none if the process is gone."""
    try:
        lines = pathlib.Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def alive(pid):
    return proc_status(pid).get("State", "Z")[0] not in "ZX"


def family(pid):
    """The process and its descendants."""
    children = []
    with contextlib.suppress(OSError):
        children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def pools(**settings):
    """The text of a configuration: pools(default="max_workers = 1;")."""
    return "pools = {\n" + "".join(f"  {name} = {{ {body} }};\n" for name, body in settings.items()) + "};\n"


class Varlink:
    """A client that shares no code with wpctl. It holds every reply against the interface."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.unread = bytearray()
        self.unanswered = []  # methods
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)

    def close(self):
        self.socket.close()

    def send(self, method, more=False, **parameters):
        method = method if "." in method else "io.wpd.Manager." + method
        self.unanswered.append(method)
        self.socket.sendall(json.dumps({"method": method, "parameters": parameters, "more": more}).encode() + b"\0")

    def receive(self):
        searched = 0
        while (end := self.unread.find(b"\0", searched)) < 0:
            searched = len(self.unread)
            if not (data := self.socket.recv(MIB)):
                raise ConnectionResetError("the daemon hung up")
            self.unread += data
        message = self.unread[:end]
        del self.unread[:end + 1]
        reply = json.loads(message)
        if self.unanswered:
            interface.check_reply(self.unanswered[0] if reply.get("continues") else self.unanswered.pop(0), reply)
        return reply

    def call(self, method, **parameters):
        self.send(method, **parameters)
        reply = self.receive()
        if "error" in reply:
            raise AssertionError(reply)
        return reply["parameters"]


class Gate:
    """Its `command` blocks until the gate is opened."""

    def __init__(self, path):
        self.file = open(path, "w")
        fcntl.flock(self.file, fcntl.LOCK_EX)
        self.command = ["flock", "-s", str(path), "true"]
        self.script = " ".join(self.command)

    def open(self):
        self.file.close()


class Terminal:
    """A pseudo-terminal, whose `device` a program can be given."""

    def __init__(self, columns=80):
        self.master, self.device = pty.openpty()
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        self.shown = b""

    def read(self):
        """All that has been shown so far."""
        while select.select([self.master], [], [], 0)[0]:
            self.shown += os.read(self.master, MIB)
        return self.shown.decode(errors="replace").replace("\r\n", "\n")

    def close(self):
        os.close(self.master)
        os.close(self.device)


class DaemonTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        os.umask(0o022)
        self.dir = pathlib.Path(tempfile.mkdtemp(prefix="wpd-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.dir)
        self.addCleanup(self.check_sanitizers)
        self.addCleanup(self.end_orphans)
        self.home = self.dir / "wpd"
        self.home.mkdir()
        self.socket, self.config, self.log = self.home / "wpd.sock", self.home / "wpd.conf", self.dir / "wpd.log"
        reports = f"log_path={self.dir}/sanitizer"
        self.env = {
            "PATH": f"{BUILD}:/usr/bin:/bin",
            "WPD_SOCKET": str(self.socket),
            "ASAN_OPTIONS": f"{reports}:quarantine_size_mb=4:verify_asan_link_order=0",
            "UBSAN_OPTIONS": reports,
            "TSAN_OPTIONS": f"{reports}:atexit_sleep_ms=0:report_thread_leaks=0",
        }
        self.daemon = None
        self.addCleanup(self.stop_if_running)

    def assert_fields(self, record, /, **expected):
        """The record has these fields, and may have others."""
        self.assertEqual({name: record[name] for name in expected}, expected)

    def assert_columns(self, records, /, **expected):
        """Each keyword lists that field of all the records, in their order."""
        records = list(records)
        self.assertEqual({name: [record[name] for record in records] for name in expected}, expected)

    def share_programs(self):
        """The build may lie where other users cannot reach it."""
        self.dir.chmod(0o1777)
        (self.dir / "bin").mkdir()
        for name in "wpctl", "wpd", "wpd-runner":
            shutil.copy(BUILD / name, self.dir / "bin")
        self.env["PATH"] = f"{self.dir}/bin:/usr/bin:/bin"

    def check_sanitizers(self):
        self.assertEqual("".join(path.read_text() for path in self.dir.glob("sanitizer*")), "")

    def start(self, config=None, env=None, program=WPD, before=(), after=(), **popen):
        if config is not None:
            self.config.write_text(config)
        with open(self.log, "a") as log:
            self.daemon = subprocess.Popen(
                [*before, program, "--dir", self.home, *after], stdin=subprocess.DEVNULL, stderr=log,
                env={**self.env, **(env or {})}, **popen)
        until(self.is_ready, "the daemon to start")

    def is_ready(self):
        self.assertIsNone(self.daemon.poll(), self.log.read_text())
        with contextlib.suppress(OSError):
            return self.call("Status")
        return None

    def stop(self):
        self.daemon.terminate()
        self.await_exit()

    def await_exit(self):
        daemon, self.daemon = self.daemon, None
        try:
            self.assertEqual(daemon.wait(PATIENCE), 0, self.log.read_text()[-4000:])
        finally:
            daemon.kill()

    def stop_if_running(self):
        if self.daemon:
            # Two signals that cannot merge into one: the second skips stop_timeout.
            self.daemon.send_signal(signal.SIGINT)
            self.stop()

    def crash(self):
        self.daemon.kill()
        self.assertEqual(self.daemon.wait(), -signal.SIGKILL)
        self.daemon = None

    def leave(self):
        """Has the daemon exit, and leave its commands running."""
        self.daemon.send_signal(signal.SIGUSR2)
        self.await_exit()

    def restart(self):
        self.leave()
        self.start()

    def runners(self):
        """The pids of those that start commands."""
        return [pid for path in self.dir.glob("*/runners/*.sock") if alive(pid := int(path.stem))]

    def end_orphans(self):
        for pid in [pid for runner in self.runners() for pid in family(runner)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            until(lambda: not alive(pid))

    def power_cut(self):
        """Kills the daemon and its runners, which have no time to notice."""
        self.daemon.send_signal(signal.SIGSTOP)
        until(lambda: all(proc_status(f"{self.daemon.pid}/task/{task}").get("State", "T")[0] == "T" for task in os.listdir(f"/proc/{self.daemon.pid}/task")))
        self.end_orphans()
        (self.home / "runners/boot").unlink(missing_ok=True)
        self.crash()

    def memory(self):
        return int(proc_status(self.daemon.pid)["VmRSS"].split()[0]) * 1024

    def connect(self):
        client = Varlink(self.socket)
        self.addCleanup(client.close)
        return client

    def call(self, method, **parameters):
        with contextlib.closing(Varlink(self.socket)) as client:
            return client.call(method, **parameters)

    def spawn(self, *arguments, program=WPCTL, **popen):
        defaults = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=self.env, cwd=self.dir)
        words = [word if isinstance(word, bytes) else str(word) for word in arguments]
        process = subprocess.Popen([program, *words], **{**defaults, **popen})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, code=0, input=None):
        out, err = process.communicate(input, PATIENCE)
        self.assertEqual(process.returncode, code, f"{process.args!r:.500}\n{err!r:.2000}")
        return subprocess.CompletedProcess(process.args, code, out, (err or b"").decode(errors="replace"))

    def wpctl(self, *arguments, code=0, input=None, **popen):
        """Checks the exit code. The result's stdout is bytes and its stderr is text."""
        if input is not None:
            popen["stdin"] = subprocess.PIPE
        return self.finish(self.spawn(*arguments, **popen), code, input)

    def submit(self, *arguments, **popen):
        return int(self.wpctl("submit", *arguments, **popen).stdout)

    def output(self, job):
        return self.wpctl("log", "-f", job).stdout

    def job(self, job):
        return self.call("List", ids=[job])["jobs"][0]

    def jobs(self, *selection):
        return [json.loads(line) for line in self.wpctl("list", "--json", *(selection or ["--all"])).stdout.splitlines()]

    def states(self, *selection):
        return [job["state"] for job in self.jobs(*selection)]

    def pool(self, name="default"):
        return self.call("Status", pool=name)["pools"][0]

    def worker_states(self, name="default"):
        return sorted(worker["state"] for worker in self.pool(name)["workers"])

    def worker_threads(self):
        tasks = pathlib.Path(f"/proc/{self.daemon.pid}/task").iterdir()
        return sum(proc_status(f"{self.daemon.pid}/task/{task.name}").get("Name", "").startswith("worker-") for task in tasks)

    def reload(self, config, code=0):
        self.config.write_text(config)
        return self.wpctl("reload", code=code)

    def attention(self):
        return "\n".join(self.call("Status")["attention"])

    def running(self, job):
        """Waits until the job has a process, and returns its id."""
        return until(lambda: self.job(job).get("pid"), f"job {job} to run")

    def pids_in(self, name, count):
        """Waits until jobs have written that many process ids to a file."""
        path = self.dir / name
        until(lambda: path.exists() and path.read_text().count("\n") >= count, f"{count} lines in {name}")
        return [int(word) for word in path.read_text().split()]

    def gate(self):
        self.gates = getattr(self, "gates", 0) + 1
        gate = Gate(self.dir / f"gate-{self.gates}")
        self.addCleanup(gate.open)
        return gate

    def terminal(self, columns=80):
        terminal = Terminal(columns)
        self.addCleanup(terminal.close)
        return terminal
