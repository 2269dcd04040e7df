"""The processes of a daemon that is not root's."""

import os
import pathlib
import re
import signal

from harness import DaemonTest, alive, pools, proc_status, until

NOBODY = 65534

# As ssh-agent does, it leaves its session and forbids tracing, for which hidepid hides it even from its own user.
AGENT = """
import ctypes, os, signal
ready, tell = os.pipe()
if os.fork() == 0:
    os.setsid()
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
    os.write(tell, b"%d\\n" % os.getpid())
    signal.pause()
open("agent", "wb").write(os.read(ready, 99))
"""


class Unprivileged(DaemonTest):
    def start_unprivileged(self, config, before=()):
        self.share_programs()
        self.caller = dict(program=str(self.dir / "bin/wpctl"))
        if os.geteuid() == 0:
            os.chown(self.home, NOBODY, NOBODY)
            self.caller.update(user=NOBODY, group=NOBODY, extra_groups=[])
            before = [*before, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        self.start(config, program=self.dir / "bin/wpd", before=before)

    def test_nice_reaches_every_session_without_a_busy_loop(self):
        if not all(os.path.exists(f"/proc/self/{name}") for name in ("autogroup", "io")):
            self.skipTest("this kernel has no autogroups, or does not count system calls")
        self.start_unprivileged(pools(default="max_workers = 10; nice = 19;"))
        self.wpctl("map", "--detach", "--shell", "echo $$ >>pids; exec sleep {}", input=b"1000\n" * 10, **self.caller)
        for pid in self.pids_in("pids", 10):
            until(lambda: pathlib.Path(f"/proc/{pid}/autogroup").read_text().endswith("nice 19\n"), "the session's nice value")
        # The kernel took one session in 100 ms. A loop would have tried a hundred thousand times meanwhile.
        writes = re.search(r"syscw: (\d+)", pathlib.Path(f"/proc/{self.daemon.pid}/io").read_text())
        self.assertLess(int(writes[1]), 5000)

    def start_with_hidepid(self, config):
        if os.geteuid() != 0:
            self.skipTest("mounting /proc needs root")
        self.start_unprivileged(config, ["unshare", "-m", "sh", "-ec", 'mount -t proc -o hidepid=2 proc /proc; exec "$@"', "-"])

    def agent(self):
        [pid] = self.pids_in("agent", 1)
        handle = os.pidfd_open(pid)
        self.addCleanup(os.close, handle)
        self.addCleanup(lambda: alive(pid) and signal.pidfd_send_signal(handle, signal.SIGKILL))
        return pid

    def test_a_hidden_process_ends_with_its_job(self):
        self.start_with_hidepid(pools(default='kill_timeout = "1s";'))
        gate = self.gate()
        job = self.submit("sh", "-c", f'python3 -c "$1"; {gate.script}', "-", AGENT, **self.caller)
        agent = self.agent()
        gate.open()
        self.wpctl("wait", job)
        self.assertFalse(alive(agent))

    def test_a_hidden_process_ends_when_its_runner_is_killed_and_other_runners_do_not(self):
        self.start_with_hidepid(pools(default="max_workers = 2;"))
        neighbour = self.running(self.submit("sleep", 1000, **self.caller))
        job = self.submit("sh", "-c", 'python3 -c "$1"; sleep 1000', "-", AGENT, **self.caller)
        agent = self.agent()
        os.kill(int(proc_status(self.running(job))["PPid"]), signal.SIGKILL)
        until(lambda: self.job(job)["state"] == "failed")
        self.assertFalse(alive(agent))
        self.assertTrue(alive(neighbour))
