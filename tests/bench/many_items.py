"""Many items a job, beside xargs and GNU parallel."""

from rig import RATE, SECONDS, Rig, in_turn


def small_files(report):
    with Rig() as rig:
        rig.need("parallel")
        rig.start("max_workers = 2;")
        rig.sh("find /usr/include /usr/share -type f -readable -print0 >files 2>/dev/null || test -s files")
        ours, xargs, parallel = in_turn(lambda: rig.sh("wpctl map -0 -k -X sha256sum <files >ours"),
                                        lambda: rig.sh("xargs -0 -P2 -n500 sha256sum <files >unordered"),
                                        lambda: rig.sh("parallel --will-cite -0 -k -X -j2 sha256sum <files >ordered"), rounds=3)
        rig.sh("xargs -0 sha256sum <files | cmp - ours")
        count = (rig.dir / "files").read_bytes().count(0)
        what = f"map -k -X sha256sum, {count:,} files, 2 workers"
        report.compare(what, RATE, count / ours, "GNU parallel -k -X", count / parallel, at_least=2)
        report.compare(what, RATE, count / ours, "xargs -P2 -n500", count / xargs, at_least=0.85)


def slow_items(report):
    """sleep adds up its arguments. The items are slow either from the start, or only from some way in."""
    with Rig() as rig:
        rig.start("max_workers = 4;")
        for what, items in (("50 ms each", ["0.05"] * 100), ("from 1 to 100 ms", [f"{n / 1000}" for n in range(1, 101)])):
            (rig.dir / "items").write_text("\n".join(items))
            ours, *fixed = in_turn(*(lambda option=option: rig.sh(f"wpctl map {option} sleep <items")
                                     for option in ("-X", "-n 1", "-n 5", "-n 25")), rounds=1)
            report.compare(f"map -X, 100 items, {what}, 4 workers", SECONDS, ours, "the best map -n", min(fixed), at_most=1.1)


GROUPS = [small_files, slow_items]
