"""A real Prometheus on loopback, which scrapes a test's daemon."""

import http.server
import json
import re
import shutil
import subprocess
import threading
import unittest
import urllib.parse
import urllib.request

from harness import PATIENCE, ROOT, WPCTL, until

PROMTOOL, SERVER = (shutil.which(name) or shutil.which(name, path=ROOT / "build/prometheus/usr/bin") for name in ("promtool", "prometheus"))
needs_prometheus = unittest.skipUnless(PROMTOOL and SERVER, "it needs Prometheus; see `make promtool`")


class Exporter(http.server.HTTPServer):
    """It answers each request with the output of `wpctl metrics`."""

    class Scrape(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            text = subprocess.check_output([WPCTL, "metrics"], env=self.server.env)
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text)

        def log_message(self, *_):
            pass

    def __init__(self, env):
        super().__init__(("127.0.0.1", 0), self.Scrape)
        self.env = env
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Prometheus:
    def __init__(self, test):
        exporter, config, log = Exporter(test.env), test.dir / "prometheus.yml", test.dir / "prometheus.log"
        test.addCleanup(exporter.server_close)
        test.addCleanup(exporter.shutdown)
        self.target = f"127.0.0.1:{exporter.server_port}"
        config.write_text(json.dumps({"scrape_configs": [
            {"job_name": "wpd", "scrape_interval": "500ms", "static_configs": [{"targets": [self.target]}]}]}))
        with open(log, "w") as out:
            # It finds its target after five seconds. By default it could then wait five more before it scrapes.
            server = test.spawn(f"--config.file={config}", f"--storage.tsdb.path={test.dir}/tsdb", "--web.listen-address=127.0.0.1:0",
                                "--scrape.discovery-reload-interval=50ms", program=SERVER, stderr=out)

        def is_ready():
            test.assertIsNone(server.poll(), log.read_text())
            return "ready to receive" in log.read_text() and re.search(r'"Listening on".* address=(\S+)\n', log.read_text())

        self.address = until(is_ready, "Prometheus to start")[1]

    def get(self, path, parameters):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}", timeout=PATIENCE) as reply:
            return json.load(reply)["data"]

    def query(self, expression, **parameters):
        """The labels and the value of each series."""
        result = self.get("query", {"query": expression, **parameters})["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def label_values(self, selector, label):
        return self.get(f"label/{label}/values", {"match[]": selector})
