"""wpctl backup, and copies of the store that were made by hand."""

import contextlib
import json
import shutil
import sqlite3

import test_limits
from harness import WPD, Gate, alive, pools, until


class Copying(test_limits.Faulty):
    @contextlib.contextmanager
    def opened(self, copy):
        """Turns to a daemon on the copy, while the original's keeps running."""
        original = self.daemon, self.home, self.socket
        self.daemon, self.home, self.socket = None, copy, copy / "wpd.sock"
        self.env["WPD_SOCKET"] = str(self.socket)
        try:
            self.start()
            yield
        finally:
            self.stop_if_running()
            self.daemon, self.home, self.socket = original
            self.env["WPD_SOCKET"] = str(self.socket)

    def stuck_backup(self, name):
        """Returns the client, and the gate at which the backup waits while it copies the database."""
        gate = Gate(self.dir / "backup-gate")
        self.addCleanup(gate.open)
        client = self.spawn("backup", "--json", name)
        until(lambda: any(path.stat().st_size for path in self.dir.glob(f"{name}/wpd.db.unfinished")))
        return client, gate


class Backups(Copying):
    def test_it_has_the_jobs_as_they_were_and_opens_paused(self):
        self.start_faulty(pools(default="max_workers = 2; retry_delay = 0;", other=""))
        output, copy = self.home / "output", self.dir / "copy"
        large = self.submit("--retries", 1, "--shell", "head -c 2000$WPD_ATTEMPT /dev/zero >&2; [ $WPD_ATTEMPT = 2 ]")
        self.wpctl("wait", large)
        gates = self.gate(), self.gate()  # the first also holds up flushes
        gates[0].open()
        ends = self.submit("--shell", f"echo so far; {gates[1].script}")
        stays = self.submit(*self.gate().command)
        queued = self.submit("echo", "queued")
        process = self.running(stays)
        until((output / f"{ends}.1.stdout").exists)

        client, backup_gate = self.stuck_backup("copy")
        self.assertIn("another backup", self.wpctl("backup", "second", code=75).stderr)
        gates[1].open()
        self.wpctl("wait", ends, queued)
        self.wpctl("clean", large)
        backup_gate.open()
        self.assert_fields(json.loads(self.finish(client).stdout), jobs=4, missing=0)
        until(lambda: not list(output.iterdir()))
        self.assertEqual(copy.stat().st_mode & 0o777, 0o700)
        self.assertEqual((copy / "wpd.conf").read_text(), self.config.read_text())

        with self.opened(copy):
            self.assertEqual(self.states(), ["succeeded", "interrupted", "interrupted", "queued"])
            self.assertEqual([len(self.wpctl("log", "--attempt", n, large).stderr) for n in (1, 2)], [20001, 20002])
            self.assertEqual(self.wpctl("log", ends).stdout, b"so far\n")
            self.assertIn("this store is a backup", self.log.read_text())
            self.crash()
            self.start()
            self.assertIn("this store is a backup", self.attention())
            self.assert_columns(self.call("Status")["pools"], paused=[True, True])
            self.wpctl("resume", "-p", "default")
            self.assertEqual(self.output(queued), b"queued\n")
            self.stop()
            self.start()
            self.assertNotIn("backup", self.attention())
            self.assertEqual((self.pool()["paused"], self.pool("other")["paused"]), (False, True))
        self.assertTrue(alive(process))

    def test_a_directory_that_will_not_do_is_left_as_it_was(self):
        self.start()
        (self.dir / "link").symlink_to(self.home / "output")
        for name, why in ("wpd", "not empty"), ("link/copy", "inside the store"), ("link", "inside the store"), \
                         ("wpd.log", "Not a directory"), ("no/parent", "No such file"):
            self.assertIn(why, self.wpctl("backup", name, code=65).stderr)
        self.assertEqual((list((self.home / "output").iterdir()), self.home.stat().st_mode & 0o777), ([], 0o755))
        (self.dir / "empty").mkdir()
        self.assertIn(b"copied 0 jobs", self.wpctl("backup", "empty").stdout)
        self.assertEqual((self.dir / "empty").stat().st_mode & 0o777, 0o700)

    def test_one_that_is_cut_off_does_not_open(self):
        self.start_faulty("")
        client, gate = self.stuck_backup("abandoned")
        client.kill()
        client.wait()
        self.wpctl("run", "true")
        gate.open()
        until(lambda: not (self.dir / "abandoned").exists())
        self.stop()
        for end in self.stop, self.crash:
            self.start_faulty("")
            client, gate = self.stuck_backup(end.__name__)
            end()
            gate.open()
            self.finish(client, 70)
            self.assertIn("never finished", self.wpctl("--dir", end.__name__, program=WPD, code=74).stderr)


class ByHand(Copying):
    def test_the_database_alone_opens_paused_but_a_crashed_store_does_not(self):
        self.start(pools(default="max_workers = 0;"))
        self.submit("touch", "ran")
        self.stop()
        self.start(pools(default=""))
        self.wpctl("wait", 1)
        (self.dir / "ran").unlink()
        (copy := self.dir / "copy").mkdir()
        shutil.copy(self.home / "wpd.db", copy)
        for _ in range(2):
            with self.opened(copy):
                self.assertIn("copied without wpd.db-wal", self.attention())
                self.assertTrue(self.pool()["paused"])
        self.assertFalse((self.dir / "ran").exists())

        self.crash()
        with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as store:
            self.assertEqual(store.execute("SELECT crashes FROM daemon").fetchall(), [(1,)])
        self.assertFalse((self.home / "wpd.db-wal").exists())
        self.start()
        self.assertEqual(self.attention(), "")
        self.stop()
        shutil.copy(self.home / "wpd.db", copy)
        with self.opened(copy):
            self.assertEqual((self.attention(), self.states()), ("", ["succeeded"]))
