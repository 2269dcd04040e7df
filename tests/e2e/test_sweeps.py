"""map's combinations, tables with a header, -I, and the names of output files."""

import contextlib
import itertools
import json
import os
import sqlite3

from handling import Handling
from harness import ROOT, DaemonTest, pools, until

ODD = ["a b", 'q"x', '"', "c,d", "", " e ", "$(touch x)", "l\r\nm", "{2}{#}{id}"]


class Sweeps(DaemonTest):
    def dry(self, *words, input=b""):
        return self.wpctl("map", "--dry-run", *words, input=input).stdout.decode().splitlines()

    def refusal(self, *words, input=b"", code=65):
        done = self.wpctl("map", "--dry-run", *words, input=input, code=code)
        self.assertEqual(done.stdout, b"")
        return done.stderr

    def test_combinations_stay_text(self):
        self.start()
        (self.dir / "list").write_bytes(b"\xef\xbb\xbf1\r\n\r\n2")
        rows = list(itertools.product(ODD, "12"))
        sweep = "map", "-k", "--key", "k", "--label", "s", "--shell", "printf '[%s]' {#} {2} {1}", ":::", *ODD, "::::", "list"
        expected = "".join(f"[{n}][{b}][{a}]" for n, (a, b) in enumerate(rows, 1)).encode()
        for _ in range(2):
            self.assertEqual(self.wpctl(*sweep).stdout, expected)
        self.assertEqual([self.jobs()[1]["command"], len(self.jobs())], ["printf '[%s]' 2 2 'a b'", len(rows)])
        items = self.wpctl("list", "--label", "s", "--items", "-0").stdout
        self.assertEqual(self.dry("-0", "--colsep", ",", "x", "{2}", "{1}", input=items), self.dry("x", "{2}", "{1}", ":::", *ODD, ":::", 1, 2))

    def test_lists(self):
        self.assertEqual(self.dry("x", "{1.}", "{#}", "${1}", ":::", "a,b.c", "d"), ["x a,b 1 '${1}'", "x d 2 '${1}'"])
        self.assertEqual(self.dry("-0", "x", "::::", "-", ":::", "z", input=b"a b\0c\0"), ["x 'a b' z", "x c z"])
        self.assertEqual(self.dry("x", ":::", "a", ":::"), [])
        for words, cause in [(["{3}", ":::", "a", ":::", "b"], "{3} names no list"), ([":::", "a", ":::+", "b"], "paste"), (["::::"], "needs a file")]:
            self.assertIn(cause, self.refusal("x", *words, code=64))
        self.assertIn("cannot read gone", self.refusal("x", "::::", "gone", code=66))
        endless = self.spawn("map", "--dry-run", "x", *[":::", *range(100)] * 6)
        self.assertEqual(endless.stdout.readline(), b"x 0 0 0 0 0 0\n")
        endless.kill()

    def test_tables_as_people_save_them(self):
        for table in ['File,Größe\na.wav,"1,5"\n', "\ufeff FILE ;GRÖßE;\r\n;;\r\na.wav;1,5;\r\n;;\r\n", 'n, "File", Größe\n1, a.wav, "1,5"\n', "sep=;\ngröße;file\n1,5;a.wav",
                      "Sizes, by file\n\nFile\tx\tx\tGröße\na.wav\t\t\t1,5\n", 'Sizes,,\n,File,Größe\n"l\nm",a.wav,"1,5"\n,File,Größe\n']:
            self.assertEqual(self.dry("--csv", "x", "{file.}", "{größe}", "{ print }", input=table.encode()), ["x a 1,5 '{ print }'"], table)
        self.assertEqual(self.dry("--csv", "x", "{No.}", "{2024}", "{1}", "${no}", input=b"No.,2024\na.b,c\n"), ["x a.b c a.b '${no}'"])
        for table, cause in [(b"a,c\n1,2\n", "{b} is no column; the header has: a, c"), (b"b,B\n1,2\n", "write {1} or {2}"),
                             (b"a,b\n1,2\n3\n", "line 3"), (b"a,b\n1,2\n3,4,5\n", "has 3 cells"), (b'a,b\n1,2\n3,"4\n', "never closed"),
                             (b"a,b\n1,2\n\xe4,3\n", "not UTF-8"), ("a,b\n1,2\n".encode("utf-16"), "UTF-16"), (b"a,b\r1,2\r", "CR alone"),
                             (b"a,b\n1,2\n\0,3\n", "NUL"), (b"a,b\n1,2\n3," + b"x" * 140000, "128 KiB"), (b"", "empty")]:
            self.assertIn(cause, self.refusal("--csv", "x", "{b}", input=table))

    def test_a_table_is_resumed_and_listed(self):
        self.start()
        for _ in range(2):
            self.wpctl("map", "--csv", "--key", "k", "--output", "o/{id}", "echo", "{say}", input=b'id;say\nx;"a\nb"\n')
        self.assertEqual((self.dir / "o/x").read_text(), "a\nb\n")
        self.assertEqual(self.wpctl("list", "--all", "--items", "-0").stdout, b'x;"a\nb"\0')

    def test_another_text_for_the_item(self):
        self.start()
        done = self.wpctl("map", "--key", "k", "-I", "@", "--output", "{}@", "echo", "{}{#}{2}", "@-@", ":::", "@ {}")
        self.assertEqual((done.stdout, (self.dir / "{}@ {}").read_text()), (b"", "{}{#}{2} @ {}-@ {}\n"))
        self.wpctl("map", "--key", "k", "-I", "-", "echo", "{}{#}{2}", "@-@", ":::", "@ {}", code=65)
        self.assertEqual(self.wpctl("map", "-I", "@", "--shell", "echo {}", input=b"$(a)\n").stdout, b"{} $(a)\n")
        for script in "echo '@'", "echo \\@ $((@))", "echo $@":
            self.refusal("-I", "@", "--shell", script, code=64)
        self.assertIn("`map sh -c`", self.wpctl("map", input=b"true\n", code=64).stderr)

    def test_output_files(self):
        self.start()
        for _ in range(2):
            for name in "own/{2}/{1}", "number/{#}", "shared/{1}":
                self.wpctl("map", "--output", name, "echo", ":::", "{id}", ":::", "b", "c")
        self.assertEqual([sorted((self.dir / name).read_text().splitlines()) for name in ("own/c/{id}", "number/2", "shared/{id}")],
                         [["{id} c"], ["{id} c"], ["{id} b"] * 2 + ["{id} c"] * 2])
        for name, item in ("o/{}", "../x"), ("o/.{}/x", "."), ("{}.log", f"{self.dir}/x"), ("o/{//}/x", "a/../../b"):
            self.assertIn("out of its directory", self.refusal("--output", name, "echo", ":::", item))
        self.assertIn("line 3", self.refusal("--csv", "--output", "o/{a}", "echo", input=b"a\nx\n../y\n"))
        self.assertEqual(self.dry("--output", "../{/}", "x", ":::", "../a"), ["x ../a"])

    def test_a_job_keeps_its_number_through_a_restart_and_a_retry(self):
        self.start()
        gate = self.gate()
        self.wpctl("map", "--detach", "--retries", 1, "--output", "o/{#}", "--shell", f"echo {{#}}; [ {{}} = a ] || {{ {gate.script}; [ $WPD_ATTEMPT = 2 ]; }}", ":::", "a", "b")
        until(lambda: self.states() == ["succeeded", "running"] and (self.dir / "o/2").exists())
        self.leave()
        self.start()
        self.assertIn("echo 2;", json.dumps(self.pool()))
        gate.open()
        self.wpctl("wait", 2)
        self.assertEqual((self.dir / "o/2").read_text(), "2\n")

    def test_nothing_runs_after_a_map_that_left_items_out(self):
        self.start()
        self.wpctl("map", "--detach", "--colsep", ",", "--label", "rows", "echo", "{2}", input=b"a,1\nb\nc,3\n", code=65)
        self.assertIn("cut short", self.wpctl("run", "--after", "rows", "true", code=125).stderr)
        self.assertIn("left items out", self.wpctl("wait", "--label", "rows", code=1).stderr)
        self.assertIn("takes no value", self.wpctl("map", "--halt", "now,fail=1", "echo", code=64).stderr)

    def test_a_stored_map_keeps_its_braces(self):
        self.start()
        self.stop()
        (self.home / "wpd.db").unlink()
        with contextlib.closing(sqlite3.connect(self.home / "wpd.db")) as store:
            store.executescript((ROOT / "tests/e2e/stores/format-9.sql").read_text())
            store.execute("UPDATE batches SET uid = ?, shell = 0, words = ?, output = ?", (os.getuid(), b"echo\0{#}\0", b"{}{#}"))
            store.commit()
        self.start(pools(default="max_workers = 0;"))
        job = next(job for job in self.jobs() if "item" in job)
        self.assert_fields(job, argv=["echo", "{#}", job["item"]], output="{}{#}")


class Rows(Handling):
    def test_a_handler_gets_objects(self):
        self.start_puppet()
        self.wpctl("map", "--csv", input=b"Title\n Rate ;n;\n0,1;007;\n")
        self.assertEqual(json.loads(self.wpctl("list", "--all", "--items").stdout), {"Rate": "0,1", "n": "007"})
        for table, cause in (b"a,a\n1,2\n", "two columns are named a"), (b",a\n1,2\n", "no name"):
            self.assertIn(cause, self.wpctl("map", "--csv", input=table, code=65).stderr)
