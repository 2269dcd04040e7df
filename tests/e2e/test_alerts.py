"""When each rule of etc/wpd.rules.yml fires, by `promtool test rules`.

A series has a sample each minute, in promtool's notation: `3x9` is ten threes, `0+2x9` counts up in twos, and `_` is a gap.
"""

import json
import re

from harness import ROOT, DaemonTest
from prometheus import PROMTOOL, needs_prometheus

RULES = ROOT / "etc/wpd.rules.yml"
SUCCEEDED, FAILED, TIMED_OUT = (f'wpd_jobs_ended_total{{pool="p",state="{state}"}}' for state in ("succeeded", "failed", "timed_out"))
RETRYING, IN_A_ROW, QUEUED, PAUSED, OLDEST, REJECTED, HANDLER_FAILING = (f'wpd_{name}{{pool="p"}}' for name in (
    "jobs_retrying", "failures_in_a_row", "jobs_queued", "paused", "oldest_job_age_seconds", "jobs_rejected_total", "handler_failing"))
WRITTEN = 'node_textfile_mtime_seconds{file="/var/lib/prometheus/node-exporter/wpd.prom"}'

# Each case has its alert, its series, and the minutes in which that alert fires. No other alert may fire.
CASES = {
    "the daemon stops for a while": ("WpdDown", {"wpd_up": "1x9 0x19 1x99"}, range(15, 30)),
    "the daemon restarts": ("WpdDown", {"wpd_up": "1x9 0 1x119"}, []),
    "the timer stops": ("WpdDown", {"wpd_up": "1x120", WRITTEN: "0+60x10 600x110"}, range(21, 121)),
    "the timer runs": ("WpdDown", {"wpd_up": "1x120", WRITTEN: "0+60x120"}, []),
    "the store fails": ("WpdStoreUnhealthy", {"wpd_store_healthy": "1x9 0x9 1x100"}, range(12, 20)),
    "the store is slow once": ("WpdStoreUnhealthy", {"wpd_store_healthy": "1x9 0 1x110"}, []),
    "a job stays queued": ("WpdBacklogOld", {OLDEST: "0+60x120", PAUSED: "0x120"}, range(71, 121)),
    "a job stays queued in a paused pool": ("WpdBacklogOld", {OLDEST: "0+60x120", PAUSED: "1x120"}, []),
    "an eighth of the jobs fail": ("WpdJobsFailing", {SUCCEEDED: "0+14x120", FAILED: "0+1x120", TIMED_OUT: "0+1x120"}, range(16, 121)),
    "a twentieth of the jobs fail": ("WpdJobsFailing", {SUCCEEDED: "0+19x120", FAILED: "0+1x120"}, []),
    "no job ends": ("WpdJobsFailing", {SUCCEEDED: "5x120", FAILED: "5x120"}, []),
    "jobs are refused until the end": ("WpdJobsRejected", {REJECTED: "0x99 1+1x20"}, range(100, 121)),
    "jobs were refused before a restart": ("WpdJobsRejected", {REJECTED: "7x59 0x60"}, []),
    "a worker leaks": ("WpdWorkerLeaked", {'wpd_workers{pool="p",state="leaked"}': "0x9 1x19 0x90"}, range(20, 30)),
    "workers are busy": ("WpdWorkerLeaked", {'wpd_workers{pool="p",state="busy"}': "4x120"}, []),
    "a handler cannot start": ("WpdHandlerFailing", {HANDLER_FAILING: "0x9 1x19 0x90"}, range(15, 30)),
    "a handler starts at the second try": ("WpdHandlerFailing", {HANDLER_FAILING: "0x9 1 0x110"}, []),

    "jobs are tried once an hour, until one succeeds": (
        "WpdOutage", {RETRYING: "0x9 2x59 0 2x39 1x9", IN_A_ROW: "0x9 2x60 4x39 0x9", SUCCEEDED: "9x110 10x9"}, range(20, 111)),
    "the daemon restarts during an outage": (
        "WpdOutage", {RETRYING: "5x29 stale _ 5x88", IN_A_ROW: "40x29 stale _ 0x49 1x9 5x28", SUCCEEDED: "9x29 stale _ 0x88"}, range(10, 121)),
    "a job succeeds after a restart": (
        "WpdOutage", {RETRYING: "5x120", IN_A_ROW: "0x120", SUCCEEDED: "0x29 1x90"}, range(10, 30)),
    "the back-offs pass in a long queue": (
        "WpdOutage", {RETRYING: "0x120", QUEUED: "900x120", IN_A_ROW: "0+10x120", SUCCEEDED: "9x120"}, range(12, 121)),
    "the pool is paused during an outage": (
        "WpdOutage", {RETRYING: "5x120", IN_A_ROW: "40x120", SUCCEEDED: "9x120", PAUSED: "0x29 1x90"}, range(10, 30)),
    "an outage lasts five minutes": (
        "WpdOutage", {RETRYING: "0x9 50x4 0x105", IN_A_ROW: "0x9 50+50x4 0x105", SUCCEEDED: "9x14 59x105"}, []),
    "the failed jobs are cancelled": (
        "WpdOutage", {RETRYING: "0x9 50x1 0x108", QUEUED: "0x120", IN_A_ROW: "0x9 50x110", SUCCEEDED: "9x120"}, []),
    "a few jobs are bad among many": (
        "WpdOutage", {RETRYING: "3x120", QUEUED: "50x120", IN_A_ROW: "0x9 3 0x49 3 0x59", SUCCEEDED: "1+20x120"}, []),
    "one job is bad, and the others are rare": (
        "WpdOutage", {RETRYING: "1x120", QUEUED: "1x120", IN_A_ROW: "6+1x5 12x53 0x9 1x50", SUCCEEDED: "9x59 10x60"}, []),
    "one job is bad, and the daemon has restarted": (
        "WpdOutage", {RETRYING: "1x120", IN_A_ROW: "0x120", SUCCEEDED: "0x120"}, []),
}


def promtool_test(name, alert, series, minutes):
    def expected(minute):
        return [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if minute in minutes else []

    return {"name": name, "interval": "1m",
            "input_series": [{"series": selector, "values": values} for selector, values in series.items()],
            "promql_expr_test": [{"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{minute}m",
                                  "exp_samples": expected(minute)} for minute in range(121)]}


@needs_prometheus
class Alerts(DaemonTest):
    def test_each_fires_when_it_should_and_only_then(self):
        alerts = re.findall(r"- alert: (\w+)", RULES.read_text())
        self.assertEqual({(alert, bool(minutes)) for alert, _, minutes in CASES.values()},
                         {(alert, fires) for alert in alerts for fires in (False, True)})
        tests = [promtool_test(name, *case) for name, case in CASES.items()]
        (self.dir / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
        self.wpctl("test", "rules", "tests.yml", program=PROMTOOL)
