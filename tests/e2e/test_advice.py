"""The commands that wpctl suggests are run, as they would be pasted into a shell."""

import gzip
import re
import signal
import subprocess

from harness import DaemonTest, pools, until

ITEM = "a'\"; touch oops #"


class Advice(DaemonTest):
    def paste(self, line, input=None, code=0):
        return self.wpctl("-c", line, program="bash", input=input, code=code).stdout.decode()

    def refusal(self, script, *options):
        return self.wpctl("map", *options, "--shell", script, code=64).stderr.rstrip("\n")

    def suggested(self, message, word):
        return next(command for command in re.findall(r"`([^`]*)`", message) if word in command.split())


class Scripts(Advice):
    def test_a_rewritten_script_does_what_was_meant(self):
        self.start()
        (self.dir / "a b.gz").write_bytes(gzip.compress(b"text\n"))
        for options, script, item, expected in [("", 'gzip -dc "{}" > "{.}"; cat "a b"', "a b.gz", "text\n"),
                                                ("", "echo 'in {/}'\n\techo \"it's {//}\\\\\"", "d/e", "in e\nit's d\\\n"),
                                                ("--colsep ,", 'echo "{2} {1.}"', "a.b,c", "c a\n")]:
            rewrite = self.refusal(script, *options.split()).split("write: ")[1]
            self.assertEqual(self.paste(f"wpctl map {options} {rewrite}", item.encode()), expected)

    def test_the_item_is_kept_out_of_a_nested_script(self):
        self.start()
        ssh = 'ssh() { shift; sh -c "$*"; }; '
        for script in ("sh -c 'echo {}'", 'ssh host "echo {}"', "awk 'BEGIN { print \"{}\" }'", "python3 -c 'print(\"{}\")'",
                       "jq -n '\"{}\"'", "sh <<E\necho {}\nE"):
            example = self.refusal(script).split("as in: ")[1]
            self.assertEqual(self.wpctl("map", "--shell", ssh + example, input=ITEM.encode()).stdout.decode(), ITEM + "\n")

    def test_no_rewrite_is_offered_for_a_nested_wpctl_shell(self):
        self.start()
        for script in 'wpctl run --shell "echo {}"', 'wpctl submit --shell -p a echo "{}"', 'flock f -c "echo {}"':
            self.assertIn("keep it out of text that another program runs as code", self.refusal(script))
        self.assertIn("write: --shell", self.refusal('wpctl run echo "{}"'))

    def test_find_keeps_its_braces(self):
        self.start()
        (self.dir / "d").mkdir()
        (self.dir / "d/f").touch()
        braces = self.refusal("find {} -type f -exec echo '{}' +").split("as: ")[1]
        self.assertEqual(self.wpctl("map", "--shell", f"find {{}} -type f -exec echo {braces} +", input=b"d").stdout, b"d/f\n")

    def test_the_ways_around_other_obstacles_work(self):
        self.start()
        for script, expected in ("echo $(({.} + 1))", b"5\n"), ("echo ${}", b"$4.x\n"):
            self.assertEqual(self.wpctl("map", "--shell", "echo " + self.refusal(script).split("as in: ")[1], input=b"4.x").stdout, expected)
        self.assertEqual(self.wpctl("map", "--shell", self.refusal("echo {= s/.x// =}").split("as in: ")[1], input=b"4.x").stdout, b"4\n")
        start = re.search(r"with (item=\S+)", self.refusal("cat <<E\n{}\nE", "--colsep", ","))[1]
        self.assertEqual(self.wpctl("map", "--colsep", ",", "--shell", start + "cat <<E\n${item}\nE", input=b"a,b").stdout, b"a\n")


class Commands(Advice):
    def name_the_socket(self):
        """From now on, a command that lacks --socket finds no daemon."""
        self.env["WPD_SOCKET"] = str(self.dir / "none")
        return "--socket", self.socket

    def test_input_is_converted(self):
        for command, saved, tool, expected in [(["map", "--dry-run", "echo"], "é\n".encode("utf-16"), "iconv", "é\n"),
                                               (["submit", "--payload", "-"], '"é"'.encode("utf-16"), "iconv", '"é"'),
                                               (["map", "--dry-run", "echo"], b"a\rb\r", "tr", "a\nb\n"),
                                               (["map", "--dry-run"], b"[\n1,\n2]", "jq", "1\n2\n"),
                                               (["map", "--dry-run"], b'{\n"a": [1]}', "jq", '{"a":[1]}\n')]:
            self.assertEqual(self.paste(self.suggested(self.wpctl(*command, input=saved, code=65).stderr, tool), saved), expected)

    def test_they_reach_the_same_daemon_and_label(self):
        self.start()
        socket = self.name_the_socket()
        map = (*socket, "map", "--label", "it's mine", "--key", "k", "--shell", "echo {}; test -e mended")
        self.assertIn("failed", self.paste(self.suggested(self.wpctl(*map, input=b"a\n", code=1).stderr, "list")))
        self.assertEqual(self.paste(self.suggested(self.wpctl(*socket, "show", 1).stdout.decode(), "log")), "a\n")
        label = re.search("write (.*); see", self.wpctl("list", "it's mine", code=64).stderr)[1]
        self.assertIn("failed", self.paste(f"wpctl --socket {self.socket} list {label}"))
        self.assertIn("retried 1 job", self.paste(self.suggested(self.wpctl(*map, input=b"a\n", code=1).stderr, "retry")))

    def test_a_map_that_has_halted_is_not_said_to_take_more(self):
        self.start()
        self.wpctl("map", "--halt", "--key", "k", "false", input=b"a\n", code=1)
        said = self.wpctl("map", "--halt", "--key", "k", "false", input=b"a\nb\n", code=1).stderr
        self.assertIn("nothing more is queued", said)
        self.assertEqual(self.states(), ["failed"])

    def test_a_cancel_that_reaches_other_jobs_says_so(self):
        self.start(pools(default="max_workers = 0;"))
        socket = self.name_the_socket()
        maps = [self.spawn(*socket, "map", *label, "true", stdin=subprocess.PIPE) for label in ([], ["--label", "shared"])]
        for count, map in enumerate(maps, 1):
            map.stdin.write(b"a\n")
            map.stdin.flush()
            until(lambda: self.pool()["queued"] == count)
        self.stop()
        said = []
        for map in maps:
            map.send_signal(signal.SIGINT)
            map.wait()
            said.append(self.finish(map, code=69).stderr)
        self.assertEqual(["all your jobs with that label" in message for message in said], [False, True])
        self.start()
        for message in said:
            self.assertIn("cancelled 1 job", self.paste(self.suggested(message, "cancel")))

    def test_removing_the_last_worker_warns_with_the_undo(self):
        self.start(pools(small="max_workers = 3;"))
        socket = self.name_the_socket()
        self.assertEqual(self.wpctl(*socket, "remove", "-p", "small").stderr, "")
        warning = self.wpctl(*socket, "remove", "-p", "small", 2).stderr
        self.assertIn("cancel", warning)
        self.assertIn("max_workers 0 -> 2", self.paste(self.suggested(warning, "add")))
