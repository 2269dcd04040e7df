"""Time and memory just below each limit, against a tenth of that size."""

import json
import statistics
import time

from brokers import connect
from handlers import PYTHON, large
from rig import MEGABYTES, MILLISECONDS, Rig


def send(rig, method, **parameters):
    link, _ = connect(rig.dir / "wpd.sock")
    link.sendall(json.dumps({"method": f"io.wpd.Manager.{method}", "parameters": parameters}).encode() + b"\0")
    return link


def receive(link):
    reply = b""
    while not reply.endswith(b"\0"):
        reply += link.recv(1 << 16)
    return json.loads(reply[:-1])["parameters"]


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def run_payload(rig, text):
    rig.start(PYTHON)
    rig.sh("wpctl run --payload '{}'")
    (rig.dir / "payload").write_bytes(text)
    return rig.sh("wpctl run --payload - <payload")


def payload(rig, size):
    return run_payload(rig, large(1, size * 14_000)[0])


def nesting(rig, size):
    return run_payload(rig, b"[" + b",".join([b"[" * (size // 2) + b"]" * (size // 2)] * 1000) + b"]")


def words(rig, size):
    rig.start()
    return timed(lambda: receive(send(rig, "Wait", ids=[receive(send(rig, "Submit", argv=["true"] * 100 * size))["id"]])))


def dependencies(rig, size):
    rig.start()
    rig.sh(f"wpctl pause; seq {200 * size} | wpctl map --detach true 2>&1")
    every_other = list(range(1, 200 * size, 2))
    return timed(lambda: receive(send(rig, "Submit", argv=["true"], after=every_other))["id"]) + rig.sh("wpctl cancel --all")


def pools(rig, size):
    rig.start()
    (rig.dir / "wpd.conf").write_text("pools = {" + "".join(f"p{n} = {{ max_workers = 1; }};" for n in range(size - 1)) + "};")
    return rig.sh("wpctl reload; wpctl status")


def connections(rig, size):
    def wait_together():
        links = [send(rig, "Wait", ids=[1]) for _ in range(size)]
        rig.sh("wpctl resume")
        for link in links:
            receive(link)

    rig.start()
    rig.sh("wpctl pause; wpctl submit true 2>&1")
    return timed(wait_together)


def output(rig, size):
    rig.start()
    return rig.sh(f"wpctl log -f $(wpctl submit head -c {size * 300_000} /dev/zero)")


def cost(trial, size):
    def once():
        with Rig() as rig:
            return 1000 * trial(rig, size), rig.proc_total("VmHWM") * 1024 / 1e6

    return [statistics.median(figures) for figures in zip(once(), once(), once())]


def ten_times_the_size(report):
    """A size of 1000 is near the limit. A cost that is quadratic shows as a ratio near 100."""
    for what, trial in (("a payload of 14 MB", payload), ("a payload nested 500 deep", nesting), ("100,000 words", words),
                        ("100,000 dependencies", dependencies), ("1,000 pools", pools), ("1,000 waiting clients", connections),
                        ("300 MB of output", output)):
        for unit, whole, tenth in zip((MILLISECONDS, MEGABYTES), cost(trial, 1000), cost(trial, 100)):
            report.compare(what, unit, whole, "a tenth of that", tenth, at_most=15)


GROUPS = [ten_times_the_size]
