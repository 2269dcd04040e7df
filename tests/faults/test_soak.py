"""Half an hour of the mixed load, in a cgroup. It needs root."""

import os
import time

import ledger
import test_cgroups
from harness import proc_status


class Soak(test_cgroups.Delegated, ledger.Loaded):
    def sample(self):
        return {
            "memory": self.memory(),
            "descriptors": len(os.listdir(f"/proc/{self.daemon.pid}/fd")),
            "threads": int(proc_status(self.daemon.pid)["Threads"]),
            "cgroups": sum(1 for _ in os.walk(self.cgroup)),
            "store": sum(path.stat().st_size for path in self.home.glob("wpd.db*")),
            "output files": len(os.listdir(self.home / "output")),
        }

    def test_nothing_grows(self):
        end, samples = time.monotonic() + 60 * float(os.environ.get("SOAK_MINUTES", 30)), []
        self.start(ledger.config(ledger.HERE, os.devnull, self.dir / "locks", more='keep = "5s"; idle_timeout = "100ms";'))
        self.start_load(os.devnull)
        while time.monotonic() < end:
            time.sleep(1)
            samples.append(self.sample())
        quarter, jobs = len(samples) // 4, self.submit("true")
        print(f"{jobs} jobs")
        self.assertGreater(jobs, 10 * len(samples))
        for name, slack in ("memory", 0), ("descriptors", 8), ("threads", 2), ("cgroups", 2), ("store", 0), ("output files", 30):
            early, late = (max(sample[name] for sample in part) for part in (samples[:2 * quarter], samples[-quarter:]))
            print(f"{name}: at most {early} in the first half, and {late} in the last quarter")
            self.assertLessEqual(late, 1.1 * early + slack, name)
