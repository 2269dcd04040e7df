"""docs/guide.md, typed into one shell from top to bottom."""

import contextlib
import os
import re
import select
import signal
import subprocess

from harness import PATIENCE, ROOT, DaemonTest, Varlink, until

# What the guide tells its reader may differ: times, which of the GPUs a job gets, and the number of CPUs.
VARYING = [
    (r"\d\d:\d\d:\d\d|\b\d+(\.\d+)?(µs|ms|s)\b", "TIME"),
    (r" +", " "),  # a column is as wide as its times
    (r"GPU [01]$", "GPU N"),
    (r"^pool default: max_workers \d+ -> 4\n", ""),
]


def steps():
    """Yields each command and what it prints. Every block is a dialogue, a command, or a file that the text names."""
    guide = (ROOT / "docs/guide.md").read_text()
    for before, language, block in re.findall(r"(.*?)^```(\w*)\n(.*?)^```", guide, re.S | re.M):
        if language == "console":
            yield from (step.split("\n", 1) for step in re.split(r"^\$ ", block, flags=re.M)[1:])
        elif language == "sh":
            yield block, ""
        else:
            [name] = re.findall(r"Save this as `(.*)`:\s*\Z", before)
            yield f"cat >{name} <<'END_OF_FILE'\n{block}END_OF_FILE", ""


def comparable(text):
    for pattern, replacement in VARYING:
        text = re.sub(pattern, replacement, text, flags=re.M)
    return text


class Guide(DaemonTest):
    def type(self, shell, command):
        """Returns what the command prints on both streams, and its exit code."""
        os.write(shell.stdin.fileno(), f"{{ {command}\n}} </dev/null; printf '\\0%d\\0' $?\n".encode())
        printed = b""
        while printed.count(b"\0") < 2:
            self.assertTrue(select.select([shell.stdout], [], [], PATIENCE)[0], f"{command} hangs")
            self.assertTrue(more := os.read(shell.stdout.fileno(), 4096), f"the shell ended at {command}")
            printed += more
        text, code, _ = printed.decode().split("\0")
        return text, int(code)

    def daemon_listens(self):
        with contextlib.suppress(OSError), contextlib.closing(Varlink(self.dir / "wpd-guide/state/wpd.sock")):
            return True
        return False

    def end_group(self, shell):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)

    def test_each_command_prints_what_the_guide_shows(self):
        shell = self.spawn(program="bash", stdin=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True)
        self.addCleanup(self.end_group, shell)
        for command, shown in steps():
            printed, code = self.type(shell, command)
            self.assertEqual((comparable(printed), code), (comparable(shown), 0), command)
            if command.endswith("&"):  # a reader types more slowly than the daemon starts
                until(self.daemon_listens, "the guide's daemon")
        self.assertIn("rm -r", command)
