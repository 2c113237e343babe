"""What a server has used so far, together with its worker processes. Linux only."""

import os
from pathlib import Path


def _family(pid):
    yield pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield from _family(child)


def cpu_seconds(pid):
    stats = (Path(f"/proc/{each}/stat").read_text() for each in _family(pid))
    ticks = (int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:15])
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def peaks(pid):
    """In bytes, the server's and then each worker's."""
    statuses = (Path(f"/proc/{each}/status").read_text() for each in _family(pid))
    return [int(status.partition("VmHWM:")[2].split()[0]) * 1024 for status in statuses]


def peak_bytes(pid):
    """As if the processes' peaks had come together, and they shared no page."""
    return sum(peaks(pid))
