"""Editing wpd.conf under a running daemon."""

import json
import random
import signal
import subprocess

from handling import handler
from harness import SANITIZED, DaemonTest, alive, pools, slow, until


class Reload(DaemonTest):
    def test_it_reports_what_changed_and_status_knows_of_an_edit(self):
        self.start(pools(default="max_workers = 1;", old=""))
        self.assertEqual(self.wpctl("reload").stdout, b"nothing changed\n")
        self.wpctl("add")
        self.config.write_bytes(("\ufeff" + pools(default='min_workers = 3; log_max = "2 GB"; max_workers = 3;', new=""))
                                .replace("\n", "\r\n").strip().encode())
        self.assertIn(b"differs from the configuration in force", self.wpctl("status").stdout)
        self.assertEqual(self.wpctl("reload").stdout.decode().splitlines(),
                         ["pool default: min_workers 0 -> 3", "pool default: max_workers 1 -> 3",
                          "pool default: log_max unlimited -> 2.0 GiB", "pool new: added", "pool old: removed",
                          "pool default: offset +1 -> 0, as its bounds have changed"])
        self.assertFalse(json.loads(self.wpctl("status", "--json").stdout)["config_changed"])
        self.assertEqual(len(self.worker_states()), 3)

    def test_a_mistake_fails_aloud_and_changes_nothing(self):
        self.start(pools(default="max_workers = 1;"))
        for text, cause in [(pools(default="max_workers = 5;", other="queue = 7;"), "wpd.conf:3: queue takes"),
                            (pools(default="max_workers = 5;") + "/*", "never closed"), ("", "empty"), (None, "No such file")]:
            self.config.unlink() if text is None else self.config.write_text(text)
            self.assertIn(cause, self.wpctl("reload", code=78).stderr)
            self.assertIn(cause, self.attention())
            self.assertEqual(self.pool()["max_workers"], 1)

    def test_a_lower_max_total_workers_takes_effect(self):
        self.start(pools(default="max_workers = 1;"))
        self.wpctl("add", 6)
        self.assertIn(b"would pass max_total_workers", self.reload("max_total_workers = 4;" + pools(default="max_workers = 1;")).stdout)
        until(lambda: self.worker_threads() == 1)

    def test_sighup(self):
        self.start()
        self.config.write_text("nonsense")
        self.daemon.send_signal(signal.SIGHUP)
        until(lambda: "was not reloaded" in self.log.read_text())
        self.config.write_text(pools(default="max_workers = 7;"))
        self.daemon.send_signal(signal.SIGHUP)
        until(lambda: self.pool()["max_workers"] == 7)
        self.assertEqual(self.attention(), "")

    def test_a_change_that_unfinished_jobs_could_not_survive_is_refused(self):
        def config(slots, workers):
            return f"resources = {{ gpu = {{ slots = {slots}; }}; }};" + pools(default=f"max_workers = {workers};")

        self.start(config(2, 0))
        job = self.submit("--need", "gpu=2", "true")
        self.assertIn("need 2 slots of gpu", self.reload(config(1, 1), code=78).stderr)
        self.assertEqual(self.pool()["max_workers"], 0)
        self.stop()
        self.start()
        self.assertIn("job 1 needs more of gpu", self.attention())
        self.stop()
        self.start("")
        self.reload(config(1, 1))
        self.reload(config(2, 1))
        self.wpctl("wait", job)

    def test_a_refusal_changes_nothing_and_no_older_objection_hides_it(self):
        self.start("resources = { gpu = { slots = 1; }; };" + pools(default="max_workers = 0;", old=""))
        self.submit("--need", "gpu", "true")
        self.stop()
        self.start(pools(default="max_workers = 0;", old=""))
        gate = self.gate()
        job = self.submit("-p", "old", "--shell", f"{gate.script}; false")
        self.running(job)
        self.reload(pools(default="max_workers = 0;"))
        refused = self.reload(pools(default="max_workers = 0;", old=handler(["true"]) + "retries = 5;", ghost=""), code=78)
        self.assertIn("pool old has unfinished commands", refused.stderr)
        self.wpctl("pause", "-p", "ghost", code=66)
        gate.open()
        self.assertEqual(until(lambda: {self.job(job)["state"]} - {"running"}), {"failed"})

    def test_a_running_job_keeps_its_limits_its_slot_and_its_removed_pool(self):
        def slots(names):
            return f'resources = {{ gpu = {{ slots = {names}; env = "GPU"; }}; }};'

        self.start(slots('["a"]') + pools(old=""))
        gate = self.gate()
        jobs = [self.submit("--need", "gpu", *gate.command), self.submit("-p", "old", *gate.command)]
        self.running(jobs[0]), self.running(jobs[1])
        self.reload(slots('["a", "b"]') + pools(default='max_workers = 2; job_timeout = "1ms";', free=""))
        self.assertIn("running jobs hold slots of gpu", self.reload(slots('["a"]').replace("gpu", "cuda"), code=78).stderr)
        self.wpctl("run", "sleep", 1000, code=124)
        self.assertEqual(self.wpctl("run", "-p", "free", "--need", "gpu", "printenv", "GPU").stdout, b"b\n")
        gate.open()
        self.wpctl("wait", *jobs)

    @slow
    def test_a_thousand_reloads_and_resizes_under_load_lose_and_disturb_nothing(self):
        chance, steps = random.Random(3), 200 if SANITIZED else 1000
        self.start("resources = { r = { slots = 1; }; };" + pools(default="max_workers = 4;"))
        client, gate = self.connect(), self.gate()
        pid = self.running(long := self.submit("--need", "r", *gate.command))
        with open(self.dir / "out", "w") as out:
            map = self.spawn("map", "-k", "--shell", "echo {} | tee -a ledger", stdin=subprocess.PIPE, stdout=out)
        for step in range(steps):
            map.stdin.write(b"%d\n%d\n" % (2 * step, 2 * step + 1))
            map.stdin.flush()
            most = chance.randint(2, 8)
            self.config.write_text(f"resources = {{ r = {{ slots = {chance.randint(1, 3)}; }}; }};" + pools(
                default=f'min_workers = {chance.randint(0, most)}; max_workers = {most}; queue_size = {chance.choice([5, 9999])};'
                        f'idle_timeout = "{chance.choice(["0s", "5ms", "1h"])}";', **{f"p{step % 3}": "min_workers = 1;"}))
            client.call("Reload")
            client.call("Resize", change=1 if self.pool()["max_workers"] < 3 else chance.choice([-1, 1]))
        self.finish(map)
        self.assertTrue(alive(pid))
        gate.open()
        self.wpctl("wait", long)
        self.assertEqual(self.pids_in("out", 2 * steps), list(range(2 * steps)))
        self.assertEqual(sorted(self.pids_in("ledger", 2 * steps)), list(range(2 * steps)))
