"""status's figures, events, metrics and top."""

import fcntl
import json
import re
import signal
import struct
import termios

from handling import Handling, lines
from harness import ROOT, pools, until
from prometheus import PROMTOOL, needs_prometheus


class Monitoring(Handling):
    def start_with_backlog(self):
        self.start("resources = { gpu = { slots = 2; }; };" + pools(default="max_workers = 2;", warm=self.puppet()))
        self.wpctl("map", "sleep", input=b"0.05\n" * 4)
        self.wpctl("map", "--detach", "sleep", input=b"1000\n" * 12)
        until(lambda: self.worker_states() == ["busy"] * 2)

    def test_the_figures_of_a_pool(self):
        self.start_with_backlog()
        pool = self.pool()
        self.assert_fields(pool, peak_workers=2, queued=10)
        self.assertEqual(pool["run_seconds"]["count"], 4)
        self.assertTrue(0.045 <= pool["run_seconds"]["p50"] <= pool["run_seconds"]["p99"] and pool["wait_seconds"]["p99"] >= 0.045, pool)
        self.assertTrue(pool["time_left_seconds"] >= 5 * 0.045 and 0 < pool["utilisation"] <= 1 and 0 < pool["throughput"] <= 4, pool)
        until(lambda: self.pool()["oldest_seconds"] > pool["oldest_seconds"] > 0)
        self.assertRegex(self.wpctl("status").stdout.decode(), r"\d+% busy, .* jobs/.*; wait .*; run .*\n  oldest queued for .*; about .* left")

    @needs_prometheus
    def test_metrics_and_the_alerts_pass_promtool(self):
        self.start_with_backlog()
        text = self.wpctl("metrics").stdout
        self.wpctl("check", "metrics", program=PROMTOOL, input=text)
        self.wpctl("check", "rules", ROOT / "etc/wpd.rules.yml", program=PROMTOOL)
        for sample in b'wpd_jobs_queued{pool="default"} 10\n', b'wpd_workers{pool="default",state="busy"} 2\n', b'{resource="gpu"} 2\n':
            self.assertIn(sample, text)
        for name in re.findall(r"wpd_\w+", (ROOT / "etc/wpd.rules.yml").read_text()):
            self.assertRegex(text.decode(), f"\n{name}[{{ ]")

    def test_events_tell_each_change_in_order(self):
        self.start(pools(default='retry_delay = "1ms"; min_workers = 1; max_workers = 1;', other=""))
        until(lambda: self.worker_states() == ["idle"])
        with open(self.dir / "events", "w") as out:
            self.spawn("events", "--json", "-p", "default", stdout=out)

        def told():
            return [(event["event"], event.get("job")) for event in map(json.loads, (self.dir / "events").read_text().splitlines())]

        until(lambda: self.wpctl("resume") and told())
        self.wpctl("run", "-p", "other", "true")
        self.wpctl("wait", self.submit("--retries", 1, "false"), code=1)
        self.wpctl("pause")
        self.wpctl("map", "--detach", "true", input=b"a\nb\n")
        self.wpctl("cancel", 3, 4)
        until(lambda: ("cancelled", 4) in told())
        self.assertEqual([event for event in told() if event[0] != "resumed"],
                         [("submitted", 2), ("started", 2), ("retrying", 2), ("started", 2), ("failed", 2), ("paused", None),
                          ("submitted", 3), ("submitted", 4), ("cancelled", 3), ("cancelled", 4)])

    def test_a_subscriber_that_falls_behind_is_told_how_far(self):
        self.start_puppet("max_workers = 2; prefetch = 1;")
        client = self.connect()
        client.send("Events", more=True)
        client.receive()
        self.wpctl("map", input=lines(range(15000)))
        told = lost = 0
        while told + lost < 3 * 15000:
            page = client.receive()["parameters"]
            told, lost = told + sum(event.get("count", 1) for event in page["events"] if "job" in event), lost + page["lost"]
        self.assertGreater(lost, 0)

    def test_top_fits_its_terminal_follows_a_resize_and_restores_it(self):
        self.start_with_backlog()
        terminal = self.terminal(100)
        modes = termios.tcgetattr(terminal.device)
        top = self.spawn("top", stdin=terminal.device, stdout=terminal.device, env={**self.env, "NO_COLOR": "1", "LANG": "C.UTF-8"})

        def frame():
            return re.split(r"\x1b\[\d+H\x1b\[K", terminal.read().split("\x1b[1H\x1b[K")[-1])

        until(lambda: len(frame()) == 24 and any(re.search("queued +10  █", line) for line in frame()))
        fcntl.ioctl(terminal.master, termios.TIOCSWINSZ, struct.pack("HHHH", 12, 30, 0, 0))
        top.send_signal(signal.SIGWINCH)
        until(lambda: len(frame()) == 12 and max(map(len, frame())) <= 30)
        self.crash()
        until(lambda: "does not answer" in " ".join(frame()))
        self.start()
        until(lambda: "pid " in " ".join(frame()))
        self.daemon.send_signal(signal.SIGSTOP)
        self.addCleanup(self.daemon.send_signal, signal.SIGCONT)
        until(lambda: "does not answer" in " ".join(frame()))
        with open(terminal.master, "wb", buffering=0, closefd=False) as keys:
            keys.write(b"q")
        self.finish(top)
        self.assertTrue(terminal.read().endswith("\x1b[?1049l") and termios.tcgetattr(terminal.device) == modes)
        self.daemon.send_signal(signal.SIGCONT)
        self.assertNotIn(b"\x1b", self.wpctl("top").stdout)
