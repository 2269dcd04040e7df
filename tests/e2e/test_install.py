"""make install, into a directory of the test's own."""

import os
import subprocess

from harness import BUILD, ROOT, DaemonTest, pools, until


class Install(DaemonTest):
    def make(self, target):
        # -o: whatever the flags were, the programs under test are not built again.
        built = [word for name in ("wpd", "wpctl", "wpd-runner", "wpd-keeper") for word in ("-o", f"{BUILD}/{name}")]
        command = ["make", "-C", ROOT, *built, f"BUILD={BUILD}", f"DESTDIR={self.dir}/root", target]
        subprocess.run(command, check=True, capture_output=True, env={"PATH": os.environ["PATH"]})

    def test_what_is_installed_works_and_an_edited_configuration_survives(self):
        root = self.dir / "root"
        self.make("install")
        config = root / "etc/wpd/wpd.conf"
        daemon = self.spawn("--dir", self.home, "--config", config, program=root / "usr/local/bin/wpd")
        until(self.socket.exists)
        for name in "wpctl", "workpoolctl":
            self.assertEqual(self.wpctl("run", "echo", "hi", program=root / "usr/local/bin" / name).stdout, b"hi\n")
        self.assertEqual(sorted(os.listdir(root / "usr/local/share/wpd")), ["wpd.dashboard.json", "wpd.rules.yml"])
        daemon.terminate()
        self.finish(daemon)
        config.write_text("# edited\n")
        self.make("install")
        self.make("uninstall")
        self.assertEqual([path for path in root.rglob("*") if not path.is_dir()], [config])
        self.assertEqual(config.read_text(), "# edited\n")

    def test_another_wpctl_is_never_overwritten_shadowed_or_removed(self):
        root = self.dir / "root"
        for place in "usr/bin", "usr/local/bin":
            theirs = root / place / "wpctl"
            theirs.parent.mkdir(parents=True, exist_ok=True)
            theirs.write_text("WirePlumber")
            for target in "install", "uninstall":
                self.make(target)
                found = {path: path.read_text() for path in root.rglob("wpctl") if not path.is_dir() and path.parent.name == "bin"}
                self.assertEqual(found, {theirs: "WirePlumber"})
            theirs.unlink()

    def test_bash_completes_commands_options_pools_and_jobs(self):
        self.start(pools(gpu="max_workers = 0;"))
        self.submit("-p", "gpu", "true")
        script = (f"source {ROOT}/etc/completions/workpoolctl.bash; COMP_WORDS=(wpctl \"$@\"); COMP_CWORD=$#;"
                  "_workpoolctl; echo ${COMPREPLY[*]}")
        for words, expected in [(["re"], "retry remove resume reload"), (["map", "--kee"], "--keep-order"), (["log", ""], "1"),
                                (["submit", "-p", "g"], "gpu"), (["run", "--pool", "=", "g"], "gpu"),
                                (["submit", "make", "--k"], ""), (["daemon", "st"], "start stop"),
                                (["edit", "--no"], "--no-need --now"), (["edit", "--to", "g"], "gpu"), (["edit", "--at", ""], ""),
                                (["pause", "--since", "1h", ""], "1"), (["resume", "--state", "p"], "paused"),
                                (["signal", "--owner", "root", "US"], "USR1 USR2"), (["signal", "HUP", ""], "1"),
                                (["submit", "--on-end", "true", "--a"], "--at --after --after-any")]:
            self.assertEqual(self.wpctl("-c", script, "-", *words, program="bash").stdout.decode().strip(), expected)
