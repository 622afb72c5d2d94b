"""How much memory there is. A job asks before it allocates, because the system would kill it without a word."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from jaxtopics.types import InputError

UNASKED = 1 << 26  # bytes. Asking the system takes longer than transforming one document.
CONTROL_GROUPS, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def host_memory() -> int:
    """The machine's memory, or its container's limit. It does not follow the load, so that fits repeat."""
    return min(psutil.virtual_memory().total, *_container_limits(), 1 << 62)


def free_memory() -> int:
    """What this process can still take. Other systems than Linux make room by swapping, so their load is ignored."""
    room = host_memory() - psutil.Process().memory_info().rss
    if psutil.LINUX:
        room = min(room, psutil.virtual_memory().available + psutil.swap_memory().free)
    return max(room, 0)


def require_memory(needed: float, job: str, advice: str, room: float | None = None) -> None:
    """Refuses a job that needs more bytes than the host has free, or than a device's `room`."""
    if needed <= UNASKED:
        return
    room = free_memory() if room is None else room
    if needed > room:
        raise InputError(
            f"{job} needs about {_gigabytes(needed)} of memory, and {_gigabytes(room)} is free. {advice}"
        )


def _container_limits() -> list[int]:
    """Those of this process's control groups and of the groups above them, in both of Linux's layouts."""
    groups = {Path()}
    with suppress(OSError):
        groups |= {Path(line.split(":", 2)[2].lstrip("/")) for line in OWN_GROUPS.read_text().splitlines()}
    limits = []
    for group in {above for own in groups for above in (own, *own.parents)}:
        for file in group / "memory.max", "memory" / group / "memory.limit_in_bytes":
            with suppress(OSError, ValueError):  # a group with no limit says "max"
                limits.append(int((CONTROL_GROUPS / file).read_text()))
    return limits


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{int(size < 1e11)}f} GB"
