"""A disk that is full, fails or is slow, and a store that is damaged."""

import contextlib
import pathlib
import sqlite3
import subprocess

import ailing
from handling import ECHO, handler, lines
from harness import WPD, pools, until


class SmallDisk(ailing.Ailing):
    """On a small file system in a mount namespace of the test's own."""

    def setUp(self):
        super().setUp()
        holder = self.spawn("-Urm", "sh", "-ec", f"mount -t tmpfs -o size=48m,mode=700 none {self.home}; echo; exec cat",
                            program="unshare", stdin=subprocess.PIPE)
        self.assertEqual(holder.stdout.readline(), b"\n")
        self.enter = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
        self.disk = pathlib.Path(f"/proc/{holder.pid}/root{self.home}")
        self.socket, self.config = self.disk / "wpd.sock", self.disk / "wpd.conf"
        self.env["WPD_SOCKET"] = str(self.socket)

    def start(self, config=None, env=None, **options):
        super().start(config, env, **options, before=self.enter)

    def fill(self):
        with contextlib.suppress(OSError), open(self.disk / "filler", "ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))


class FullDisk(SmallDisk):
    def test_someone_else_fills_it(self):
        self.start(pools(default="max_workers = 1;", parked="max_workers = 0;"))
        gate = self.gate()
        running, queued = self.submit(*gate.command), self.submit("echo", "kept")
        self.wpctl("map", "-p", "parked", "--detach", "true", input=b"x\n" * 20000)
        self.running(running)
        self.fill()
        self.assertIn("the disk is full", self.wpctl("submit", "touch", "ran", code=74).stderr)
        gate.open()
        self.wpctl("wait", running)
        self.assertIn("the disk is full", self.attention())
        self.assert_calm()
        for end in self.crash, self.stop:
            end()
            self.fill()
            self.start()
            self.wpctl("map", "touch", input=b"ran\n", code=74)
        self.assertIn(b"cancelled 20000 jobs", self.wpctl("cancel", "-p", "parked").stdout)
        self.fill()
        self.wpctl("clean", "-p", "parked")
        self.assertEqual(self.states(), ["succeeded", "queued"])
        (self.disk / "filler").unlink()
        self.assertEqual(self.output(queued), b"kept\n")
        self.wpctl("run", "true")
        self.assertFalse((self.dir / "ran").exists())

    def test_no_job_is_dropped_for_one_that_cannot_be_stored(self):
        self.start(pools(default='max_workers = 0; queue_size = 1; on_full = "drop_oldest";', other=""))
        self.submit("true")
        self.fill()
        for pool in "other", "default":
            self.wpctl("submit", "-p", pool, "true", code=74)
        self.assertEqual(self.states(), ["queued"])

    def test_many_changes_while_another_takes_all_room_that_comes_free(self):
        self.start(pools(default="max_workers = 0;"))
        self.wpctl("map", "--detach", "true", input=b"x\n" * 150)
        self.stop()
        self.start()
        for job in range(1, 60):
            self.fill()
            self.wpctl("cancel", job)
        self.wpctl("clean", "--all")

    def test_a_result_that_does_not_fit_holds_up_nothing(self):
        gate = self.gate()
        script = f"echo >&4; read -r job <&3; {gate.script}; printf '{{\"id\":1,\"result\":\"%08000000d\"}}\\n' 0 >&4; read -r job <&3"
        self.start(pools(default=handler(["sh", "-c", script], user="root")))
        self.running(job := self.submit("--payload", "0"))
        self.fill()
        gate.open()
        self.assertIn("the disk is full", self.wpctl("log", "-f", job, code=74).stderr)
        self.wpctl("clean", "--all")
        self.stop()
        (self.dir / "copy.db").write_bytes((self.disk / "wpd.db").read_bytes())
        with contextlib.closing(sqlite3.connect(self.dir / "copy.db")) as store:
            self.assertFalse(store.execute("SELECT sum(output) FROM users").fetchone()[0])

    def test_its_own_jobs_fill_it(self):
        self.start(pools(default="max_workers = 0;", other=""))
        self.assertIn("the disk is full", self.wpctl("map", "--detach", "true", input=(b"x" * 10000 + b"\n") * 6000, code=74).stderr)
        self.wpctl("submit", "true", code=74)
        self.wpctl("cancel", "-p", "default")
        self.wpctl("clean", "--all")
        self.wpctl("run", "-p", "other", "true")

    def test_status_says_when_the_store_is_large_for_its_disk(self):
        self.start()
        self.wpctl("wait", self.submit("head", "-c", "1M", "/dev/zero"))
        self.assertEqual(self.attention(), "")
        self.wpctl("wait", self.submit("head", "-c", "20M", "/dev/zero"))
        self.assertIn("the store holds about 21", self.attention())

    def test_the_store_needs_no_other_disk(self):
        self.fill()
        elsewhere = self.dir / "elsewhere"
        elsewhere.mkdir()
        (elsewhere / "wpd.conf").write_text(pools(default=handler(ECHO, user="root")))
        self.home, self.socket = elsewhere, elsewhere / "wpd.sock"
        self.env["WPD_SOCKET"] = str(self.socket)
        self.start(env={"SQLITE_TMPDIR": str(self.dir / "wpd")})
        payloads = lines([f'"{"x" * 200000}"'] * 100)
        for _ in range(2):
            self.assertTrue(self.wpctl("map", input=payloads).stdout == payloads)
            self.wpctl("clean", "--all")

    def test_a_jobs_output_alone_stops_no_other(self):
        self.start()
        self.wpctl("log", "-f", self.submit("head", "-c", "100M", "/dev/zero"), code=74, stdout=subprocess.DEVNULL)
        self.wpctl("run", "true")


class BadDisk(ailing.Ailing):
    def test_flushes_fail_for_a_while(self):
        self.start_faulty(pools(default="max_workers = 1;"))
        gate = self.gate(), self.gate()
        gate[0].open()
        running, queued = self.submit("--shell", f"{gate[1].script}; echo done"), self.submit("echo", "next")
        self.running(running)
        (self.dir / "bad-disk").touch()
        self.assertIn("Input/output error", self.wpctl("submit", "touch", "ran", code=70).stderr)
        gate[1].open()
        until(lambda: "cannot be written" in self.attention())
        self.assert_calm()
        self.assertEqual(self.states(), ["running", "queued"])
        (self.dir / "bad-disk").unlink()
        self.assertEqual(self.output(running), b"done\n")
        self.assertEqual(self.output(queued), b"next\n")
        self.crash()
        self.start()
        self.assertEqual(self.states(), ["succeeded"] * 2)
        self.assertFalse((self.dir / "ran").exists())

    def test_checkpoints_fail_for_a_while(self):
        def add_forty_megabytes():
            self.wpctl("map", "--detach", "true", input=(b"x" * 99999 + b"\n") * 400)
            return (self.home / "wpd.db-wal").stat().st_size

        self.start_faulty(pools(default="max_workers = 0;"))
        self.wpctl("resume")  # it is answered after the checkpoint at the start
        flushed = (self.home / "wpd.db").read_bytes()
        (self.dir / "bad-database").touch()
        self.assertGreater(add_forty_megabytes(), 40e6)
        self.assertEqual(self.log.read_text().count("cannot copy the store's log"), 1)
        self.assert_calm()
        (self.home / "wpd.db").write_bytes(flushed)  # what was not flushed is lost
        (self.dir / "bad-database").unlink()
        self.assertLess(add_forty_megabytes(), 20e6)
        self.crash()
        self.start()
        self.assertTrue(self.wpctl("list", "--all", "--items").stdout == (b"x" * 99999 + b"\n") * 800)

    def test_a_flush_takes_seconds(self):
        self.start_faulty(pools(default=""))
        slow = self.gate()
        client = self.spawn("submit", "true")
        until(lambda: "the disk is slow" in self.attention())
        self.assert_calm()
        self.assertIsNone(client.poll())
        slow.open()
        self.wpctl("wait", int(self.finish(client).stdout))


class Damage(ailing.Ailing):
    def test_it_is_refused_with_advice_and_left_as_it_was(self):
        self.start()
        self.wpctl("map", "echo", input=b"some words\n" * 300)
        self.stop()
        store = self.home / "wpd.db"
        whole = store.read_bytes()
        damaged = [whole[:len(whole) // 2], b"\xff" * 16 + whole[16:]]
        damaged += [whole[:at] + b"\xff" * 4096 + whole[at + 4096:] for at in range(4096, len(whole), 5 * 4096)]
        for content in damaged:
            store.write_bytes(content)
            self.assertIn("move it away", self.wpctl("--dir", self.home, program=WPD, code=74).stderr)
            self.assertTrue(store.read_bytes() == content)
