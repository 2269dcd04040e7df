"""A daemon that is given its socket, as by a socket unit, and cannot start."""

import os
import select
import socket

from harness import WPD, DaemonTest, pools, until

MISTAKE = "stop_timeot = 1;\n"
NOBODY = 65534

# Passes on its standard input as systemd passes a socket.
ACTIVATE = "sh", "-c", 'export LISTEN_PID=$$ LISTEN_FDS=1; exec "$@" 3<&0 </dev/null', "-"


class Activation(DaemonTest):
    def setUp(self):
        super().setUp()
        self.listener = socket.socket(socket.AF_UNIX)
        self.addCleanup(self.listener.close)
        self.listener.bind(str(self.socket))
        self.listener.listen()

    def has_backlog(self):
        return bool(select.select([self.listener], [], [], 0)[0])

    def activate(self, *options):
        return self.spawn(*ACTIVATE[1:], WPD, "--dir", self.home, *options, program=ACTIVATE[0], stdin=self.listener)

    def fail_to_start(self, code, *options):
        """As systemd does, it waits for a connection first."""
        until(self.has_backlog)
        self.finish(self.activate(*options), code)
        self.assertFalse(self.has_backlog(), "systemd would start it again at once")

    def test_every_kind_of_failure_is_told_to_the_client(self):
        def told(daemon_code, client_code, *options):
            client = self.spawn("wait", 1)
            self.fail_to_start(daemon_code, *options)
            return self.finish(client, client_code).stderr

        self.assertIn("options that it does not take", told(64, 69, "--no-such-option"))
        self.config.write_text(MISTAKE)
        self.assertRegex(told(78, 78), "cannot start: .*wpd.conf:1: unknown setting stop_timeot")
        self.config.unlink()
        (self.home / "output").touch()
        self.assertRegex(told(73, 69), "cannot start: .*/output")
        (self.home / "output").unlink()
        (self.home / "wpd.db").write_text("not a database" * 100)
        self.assertRegex(told(74, 69), "cannot start: .*wpd.db")

    def test_a_mistake_is_quoted_only_to_those_who_can_read_the_file(self):
        if os.geteuid() != 0:
            self.skipTest("only root can become other users")
        self.share_programs()
        self.socket.chmod(0o666)
        self.config.write_text(MISTAKE)
        os.chown(self.config, 0, 7000)
        self.config.chmod(0o640)
        for groups, expected in ([7000], "stop_timeot"), ([], "has a mistake; `sudo wpd --check` shows it\n$"):
            client = self.spawn("status", program=self.dir / "bin/wpctl", user=NOBODY, group=NOBODY, extra_groups=groups)
            self.fail_to_start(78)
            self.assertRegex(self.finish(client, 78).stderr, expected)

    def test_wpctl_leaves_the_daemon_to_the_holder_of_its_socket(self):
        daemon = self.activate()
        for action in "stop", "restart":
            self.wpctl("status")
            self.assertIn("a service manager", self.wpctl("daemon", action, code=1).stderr)
        client = self.connect()
        client.send("RestartDaemon")
        self.assertIn("systemctl restart", client.receive()["parameters"]["message"])
        client.close()
        daemon.terminate()
        self.finish(daemon)

    def test_clients_that_ride_out_a_restart_outlast_a_failed_start(self):
        self.config.write_text(pools(default="max_workers = 1;"))
        daemon, gate = self.activate(), self.gate()
        job = self.submit("--shell", f"echo 1; {gate.script}; echo 2")
        follow = self.spawn("log", "-f", job)
        self.assertEqual(follow.stdout.raw.read(2), b"1\n")
        daemon.kill()
        daemon.wait()
        good = self.config.read_text()
        self.config.write_text(MISTAKE)
        self.fail_to_start(78)
        self.assertIn(b"waiting for it to come back", follow.stderr.raw.readline())
        self.assertFalse(self.has_backlog(), "a waiting client would start it again")
        self.config.write_text(good)
        gate.open()
        daemon = self.activate()
        self.assertEqual(self.finish(follow).stdout, b"2\n")
        daemon.terminate()
        self.finish(daemon)
