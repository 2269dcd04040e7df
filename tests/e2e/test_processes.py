"""The processes of a daemon that is not root's."""

import os
import pathlib
import re

from harness import DaemonTest, pools, until

NOBODY = 65534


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
