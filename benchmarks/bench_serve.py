"""`podplace serve` beside a bare uvicorn handler, in reviews per CPU second.

Both servers are pinned to one core and loaded at the same time, by wrk from another core, over
TLS with 16 connections each. Whatever slows the machine then slows both alike.
"""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.serve import load
from tests.support.webhook import Webhook

ROUNDS = 7
SECONDS = 3
SCRIPT = Path(load.__file__).with_name("reviews.lua")
FIRST_SERIALS = itertools.count(0, 1_000_000)


class Bare(Webhook):
    def command(self):
        module = "benchmarks.serve.bare"
        return [sys.executable, "-m", module, str(self.port), self.cert_file, self.key_file]


class Figures(NamedTuple):
    per_cpu_second: float
    p99_ms: float


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def load_together(servers, reviews_file):
    before = [cpu_seconds(server) for server in servers]
    wrk = ["wrk", "-t1", "-c16", f"-d{SECONDS}s", "--timeout=10s", f"-s{SCRIPT}"]
    arguments = ["--", reviews_file, str(next(FIRST_SERIALS))]
    clients = [
        subprocess.Popen([*wrk, server.url, *arguments], stdout=subprocess.PIPE, text=True)
        for server in servers
    ]
    outputs = [client.communicate()[0] for client in clients]
    figures = []
    for server, output, start in zip(servers, outputs, before, strict=True):
        requests, errors, p99 = map(int, output.splitlines()[-1].split())
        if errors or not requests:
            sys.exit(f"some reviews failed:\n{output}")
        figures.append(Figures(requests / (cpu_seconds(server) - start), p99 / 1000))
    return figures


def compare(title, ours, theirs, reviews):
    reviews_file = ours.directory / "reviews"
    reviews_file.write_text("\n".join(reviews))
    _warm_up, *rounds = (load_together((ours, theirs), reviews_file) for _ in range(ROUNDS + 1))
    line = f"{title:<42}"
    for field, number, ratio in ((0, ",.0f", ".0%"), (1, ".1f", ".2f")):
        pairs = [(own[field], other[field]) for own, other in rounds]
        own, other = (format(statistics.median(side), number) for side in zip(*pairs, strict=True))
        line += f"{own:>9} /{other:>7}{statistics.median(a / b for a, b in pairs):>7{ratio}}"
    print(line, flush=True)


def require_only_patches(server):
    lines = server.request("GET", "/metrics")[1].splitlines()
    results = [line for line in lines if line.startswith("podplace_reviews_total")]
    if not results or any('result="patched"' not in line for line in results):
        sys.exit(f"not every pod was patched: {results}")


def main():
    if not shutil.which("wrk"):
        sys.exit("bench_serve needs wrk on the PATH: install it, as with `apt-get install wrk`")
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        sys.exit("bench_serve needs Linux and two cores")
    server_core, client_core, *_ = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.sched_setaffinity(0, {server_core})
        bare = stack.enter_context(Bare(folder / "bare", []))
        serve = {
            count: stack.enter_context(Webhook(folder / str(count), load.policies(count)))
            for count in (1, 200, 1000)
        }
        os.sched_setaffinity(0, {client_core})
        print(f"{f'serve, with reviews of {len(load.one_pod()[0]):,} bytes':<42}", end="")
        print(f"{'reviews per CPU second':>25}{'p99 in ms':>25}")
        compare("200 policies / bare: one pod", serve[200], bare, load.one_pod())
        compare("200 policies / bare: known placements", serve[200], bare, load.distinct_pods())
        compare(
            "1,000 policies / one: known placements", serve[1000], serve[1], load.distinct_pods()
        )
        compare(
            "1,000 policies / 200: known placements", serve[1000], serve[200], load.distinct_pods()
        )
        title = "200 policies / bare: distinct placements"
        compare(title, serve[200], bare, load.distinct_placements())
        for server in serve.values():
            require_only_patches(server)
        print(f"peak memory: {peak_megabytes(serve[200]):.0f} MB / {peak_megabytes(bare):.0f} MB")


if __name__ == "__main__":
    main()
