"""docs/recipes.md, with stand-ins for the programs that it names."""

import hashlib
import re

from handling import ME
from harness import ROOT, DaemonTest, until


class Recipes(DaemonTest):
    def blocks(self, title):
        [section] = [part for part in (ROOT / "docs/recipes.md").read_text().split("\n## ") if part.startswith(title)]
        return re.findall(r"^```\w*\n(.*?)^```", section, re.S | re.M)

    def program(self, name, script):
        (self.dir / "bin").mkdir(exist_ok=True)
        (self.dir / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.dir / "bin" / name).chmod(0o755)

    def follow(self, block):
        return self.wpctl("-ec", block, program="sh", env={**self.env, "PATH": f"{self.dir}/bin:{self.env['PATH']}"})

    def test_share_two_gpus(self):
        config, commands = self.blocks("Share two GPUs")
        self.program("train", 'mkdir "gpu-$CUDA_VISIBLE_DEVICES" && echo "$CUDA_VISIBLE_DEVICES $*" && rmdir "gpu-$CUDA_VISIBLE_DEVICES"')
        self.start(config)
        self.assertEqual(self.follow(commands).stdout, b"sweep\n0,1 --rate 0.01 --batch 128\n")
        self.assertRegex(self.wpctl("log", "--label", "sweep").stdout.decode(),
                         r"^[01] --rate 0.1 --batch 32\n[01] --rate 0.01 --batch 32\n[01] --rate 0.01 --batch 64\n$")

    def test_convert_a_folder(self):
        convert, retry = self.blocks("Convert a folder")
        self.program("flac", 'echo "$5" >>tried; [ -s "$5" ] && cp "$5" "$4"')
        (self.dir / "a b.wav").write_text("la")
        (self.dir / "bad.wav").touch()
        self.start()
        self.assertEqual(self.follow(convert).stdout, b"./bad.wav\n")
        (self.dir / "bad.wav").write_text("lo")
        self.follow(retry)
        self.assertEqual([(self.dir / name).read_text() for name in ("a b.flac", "bad.flac")], ["la", "lo"])
        self.assertEqual(sorted((self.dir / "tried").read_text().splitlines()), ["./a b.wav", "./bad.wav", "./bad.wav"])

    def test_a_nightly_job(self):
        [script], gate = self.blocks("A nightly job"), self.gate()
        self.program("make-backup", f"echo begun; {gate.script}")
        self.program("prune-backups", "true")
        self.start()
        self.assertEqual(self.follow(script).stdout, b"2\n")
        self.assertIn("job 1 already exists", self.follow(script).stderr)
        until(lambda: self.states() == ["running", "waiting"])
        gate.open()
        self.wpctl("wait", 1, 2)
        self.assertEqual(self.follow(script).stdout, b"4\n")
        self.assertEqual((self.dir / "backup-1.log").read_text(), "begun\n")

    def test_a_web_application(self):
        config, commands = self.blocks("Background jobs")
        (self.dir / "1841").write_text("abc")
        self.start(config.replace("/srv/app", f"{ROOT}/etc/examples").replace("www-data", ME))
        for _ in range(2):
            self.assertIn(hashlib.sha256(b"abc").hexdigest().encode(), self.follow(commands.replace("/srv/uploads", str(self.dir))).stdout)
        self.assertEqual(self.states(), ["succeeded"])
        self.wpctl("reload", "--restart", "checksum")
