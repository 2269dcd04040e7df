"""A virtual machine is killed under load, so that all which it had not flushed is lost. It needs root."""

import json
import os
import pathlib
import random
import subprocess
import tempfile
import unittest

import guest
import ledger
import trees
from harness import until

THERE = pathlib.Path("/srv/wpd/tests/faults")


class PowerCuts(unittest.TestCase):
    def run_until(self, condition, arguments=""):
        """Returns the whole lines that the guest has sent."""
        out = self.scratch / "out"
        out.write_text("")
        with subprocess.Popen(guest.command(self.tree, self.scratch / "disk", out, f"init={THERE}/guest.sh {arguments}")) as machine:
            try:
                until(lambda: self.assertIsNone(machine.poll()) or condition(out.read_text()), "the guest")
            finally:
                machine.kill()
        return out.read_text().split("\n")[:-1]

    def test_every_promise_holds(self):
        cuts, chance, book = int(os.environ.get("CUTS", 20)), random.Random(ledger.SEED), []
        self.tree = trees.tree_with_package("bookworm")
        trees.chroot(self.tree, "rm -rf /opt/wpd; dpkg -x /srv/wpd.deb /opt/wpd; ln -s workpoolctl /opt/wpd/usr/bin/wpctl; mkdir -p /srv/store")
        (self.tree / "srv/store/wpd.conf").write_text(ledger.config(THERE, "/dev/ttyS1", "/run", "root"))
        with tempfile.TemporaryDirectory(dir=trees.WORK) as scratch:
            self.scratch = pathlib.Path(scratch)
            guest.make_disk(self.tree, self.scratch / "disk")
            for _ in range(cuts):
                lines = chance.randrange(10, 650)
                book += self.run_until(lambda text: text.count("\n") >= lines)
            last = self.run_until(lambda text: text.endswith("DONE\n"), "last")
        records = [json.loads(line) for line in last[last.index("JOBS") + 1:-1]]
        print(ledger.audit(self, book + last[:last.index("JOBS")], [record for record in records if "state" in record],
                           [record for record in records if "state" not in record], cuts))
