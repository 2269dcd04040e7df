"""The queries of etc/wpd.dashboard.json, as Grafana would put them to Prometheus."""

import json
import re
import string

from harness import PATIENCE, ROOT, DaemonTest, pools, until
from prometheus import Prometheus, needs_prometheus

DASHBOARD = json.loads((ROOT / "etc/wpd.dashboard.json").read_text())


class Between:
    """It equals any number above `low` and up to `high`."""

    def __init__(self, low, high):
        self.low, self.high = low, high

    def __eq__(self, number):
        return self.low < number <= self.high

    def __repr__(self):
        return f"Between({self.low}, {self.high})"


@needs_prometheus
class Dashboard(DaemonTest):
    def panels(self, prometheus, variables, time):
        """What each panel shows, by legend."""
        shown = {}
        for panel in DASHBOARD["panels"]:
            self.assertEqual(panel["datasource"]["uid"], "${datasource}")
            for target in panel["targets"]:
                series = prometheus.query(string.Template(target["expr"]).substitute(variables, __rate_interval="10m"), time=time)
                self.assertTrue(series, target)
                for labels, value in series:
                    legend = re.sub(r"{{(\w+)}}", lambda name: labels[name[1]], target.get("legendFormat", ""))
                    shown.setdefault(panel["title"], {})[legend] = value
        return shown

    def test_every_query_shows_what_the_daemon_did(self):
        self.start("resources = { gpu = { slots = 3; }; };" + pools(default='min_workers = 2; max_workers = 2; retry_delay = "1h";', other=""))
        prometheus = Prometheus(self)
        until(lambda: prometheus.query("wpd_up"), "a scrape for the rates to start from")

        self.wpctl("map", "sleep", input=b"0.05\n" * 4)
        self.wpctl("run", "false", code=1)
        self.wpctl("map", "--detach", "--retries", 1, "false", input=b"a\nb\nc\n")
        until(lambda: self.pool()["retrying"] == 3)
        self.wpctl("map", "--detach", "--need", "gpu", "sleep", input=b"1000\n" * 7)
        self.submit("--delay", "1h", "true")
        self.wpctl("pause", 15)
        until(lambda: self.worker_states() == ["busy"] * 2)
        self.wpctl("pause", "-p", "other")
        # The panels are read as of this scrape, since on a busy machine a later one may time out.
        [(_, scraped)] = until(lambda: prometheus.query('timestamp(wpd_paused{pool="other"}) and wpd_paused == 1'), "a scrape of all that")
        time = scraped + 0.002

        source, *choices = DASHBOARD["templating"]["list"]
        self.assert_fields(source, name="datasource", type="datasource", query="prometheus")
        variables = {}
        for choice in choices:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", string.Template(choice["query"]).substitute(variables)).groups()
            variables[choice["name"]] = "|".join(prometheus.label_values(selector, label))
        self.assertEqual(variables["instance"], prometheus.target)
        self.assertLessEqual({"default", "other"}, set(variables["pool"].split("|")))
        self.assertEqual(self.panels(prometheus, variables, time)["Pools paused"], {"": 1})

        def in_ten_minutes(count):  # Prometheus extrapolates, and more so from few samples
            return Between(0.99 * count / 600, 3 * count / 600)

        self.assertEqual(self.panels(prometheus, {**variables, "pool": "default"}, time), {
            "Daemons down": {"": 0},
            "Stores unhealthy": {"": 0},
            "Pools paused": {"": 0},
            "Handlers failing": {"": 0},
            "Failures in a row": {"": 4},
            "Oldest queued job": {"": Between(0, PATIENCE)},
            "Unfinished jobs": {"default running": 2, "default queued": 4, "default waiting": 5, "default retrying": 3, "default paused": 1},
            "Jobs in and out": {"default submitted": in_ten_minutes(16), "default rejected": 0, "succeeded": in_ten_minutes(4),
                                "failed": in_ten_minutes(1), "timed_out": 0, "cancelled": 0, "dropped": 0, "skipped": 0, "interrupted": 0},
            "Attempts": {"default ended": in_ten_minutes(8), "default failed": in_ten_minutes(4)},
            "Workers": {"starting": 0, "idle": 0, "busy": 2, "retiring": 0, "leaked": 0, "default limit": 2},
            "Utilisation": {"default": Between(0, 1)},
            "Backlog": {"default oldest": Between(0, PATIENCE), "default time left": Between(0.02, PATIENCE)},
            "Time in the queue": {"default mean": Between(0.005, PATIENCE), "default p95": Between(0.04, PATIENCE)},
            "Time running": {"default mean": Between(0.02, PATIENCE), "default p95": Between(0.04, PATIENCE)},
            "Resources": {"gpu taken": 2, "gpu slots": 3},
        })
