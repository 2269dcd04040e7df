"""The daemon's log, when its reader stalls or it is flooded."""

import re
import subprocess

from handling import ECHO, handler, lines
from harness import WPD, DaemonTest, pools, until


class Logging(DaemonTest):
    def test_a_reader_that_stalls_holds_nothing_up_and_is_told_how_much_it_lost(self):
        self.config.write_text(pools(default=handler(ECHO)))
        self.daemon = self.spawn("--dir", self.home, "--verbose", program=WPD, stdout=subprocess.DEVNULL)
        self.log.touch()
        until(self.is_ready)
        self.wpctl("map", input=lines([f'"{"x" * 2000}"'] * 2000))
        lost = int(re.search(r"the log has lost (\d+) lines", self.attention())[1])

        self.daemon.terminate()
        log = self.daemon.stderr.read().decode()
        self.await_exit()
        told = sum(map(int, re.findall(r"dropped (\d+) lines? while the log was not being read", log)))
        self.assertGreaterEqual(told, lost)
        self.assertGreaterEqual(len(re.findall(r"job \d+ (started|succeeded)", log)) + told, 4000)

    def test_a_flood_says_what_is_left_out(self):
        self.start()
        self.wpctl("map", "false", input=b"x\n" * 60, code=1)
        self.stop()
        self.assertIn("too many lines about jobs that fail", self.log.read_text())
