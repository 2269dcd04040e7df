"""How jobs end, once more, with the daemon in a delegated cgroup. The limits are in tests/system/."""

import os
import pathlib
import tempfile

import test_jobs
import test_limits
from harness import pools, until

ROOTS = [pathlib.Path("/sys/fs/cgroup", name) for name in ("", "unified")]


class Delegated:
    def setUp(self):
        root = next((path for path in ROOTS if (path / "cgroup.controllers").exists()), None)
        if not root or not os.access(root, os.W_OK):
            self.skipTest("making a cgroup needs root and cgroup v2")
        self.cgroup = pathlib.Path(tempfile.mkdtemp(prefix="wpd-test-", dir=root))
        self.addCleanup(self.remove_cgroup)
        super().setUp()

    def remove_cgroup(self):
        until(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
        for directory, _, _ in os.walk(self.cgroup, topdown=False):
            os.rmdir(directory)

    def start(self, config=None, **popen):
        enter = ["sh", "-c", f'echo $$ >{self.cgroup}/cgroup.procs; exec "$@"', "-"]
        super().start(config, before=enter, after=["--delegated"], **popen)


class Endings(Delegated, test_jobs.Endings):
    def test_cpu_time_counts_children_that_nobody_waited_for(self):
        self.start()
        burn = "import os, signal, time\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)\n" \
               "if os.fork():\n  try: os.wait()\n  except OSError: pass\nelse:\n  while time.process_time() < 0.3: pass"
        self.wpctl("wait", job := self.submit("python3", "-c", burn))
        self.assertGreaterEqual(self.job(job)["cpu_seconds"], 0.3)

    def test_cgroups_go_with_their_workers(self):
        self.start(pools(default='idle_timeout = 0; kill_timeout = 0; job_timeout = "200ms";'))
        self.wpctl("run", "true")
        self.wpctl("run", "--shell", "trap '' TERM; sleep 1000", code=124)
        until(lambda: {path.name for path in self.cgroup.iterdir() if path.is_dir()} == {"daemon", "runners"})

    def test_a_restart_keeps_the_tree(self):
        self.start()
        self.wpctl("daemon", "restart")
        self.assertIn(f"/{self.cgroup.name}/worker-", self.wpctl("run", "cat", "/proc/self/cgroup").stdout.decode())

    def test_cgroups_that_a_job_has_made_go_too(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("run", "--shell", f"cd {self.cgroup}/worker-0.* && mkdir -p own/deeper")
        self.wpctl("run", "true")
        self.assertEqual(list(self.cgroup.glob("*/own")), [])


class Leaks(Delegated, test_limits.Leaks):
    pass
