"""The CPUs and memory this process may use, within a container's or a scheduler's limits."""

import functools
import numbers
import os
import resource
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from .. import _core
from .parameters import as_whole

# Slurm, Grid Engine, PBS Professional and LSF, which do not all enforce what they grant.
_CPU_VARIABLES = ("SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC")
_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# Smaller jobs are not worth the reading of system files.
_UNCHECKED_BYTES = 2**26


def threads(n_jobs: int | None) -> int:
    """The number of threads that ``n_jobs`` stands for.

    None is as many as OpenMP, the CPU affinity, the container and the scheduler all allow.
    As in joblib, -1 is every usable CPU, -2 all but one, and so on.
    """
    n_jobs = cast(int | None, as_whole(n_jobs))
    if n_jobs is None:
        return min(_core.openmp_threads(), _usable_cpus())
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, got {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, _usable_cpus() + 1 + int(n_jobs))


def require_memory(size: float, job: str, advice: str) -> None:
    """Raise MemoryError unless ``size`` more bytes are available.

    The message reads "<job> needs 3.2 GB of memory, but 1.1 GB is available. <advice>".
    """
    if size > _UNCHECKED_BYTES and size > (available := available_memory()):
        raise MemoryError(
            f"{job} needs {format_bytes(size)} of memory, "
            f"but {format_bytes(available)} is available. {advice}"
        )


def available_memory() -> int:
    """Bytes that can still be allocated without swapping or breaking a limit."""
    import psutil

    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available, *_cgroup_room()]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        room.append(address_space - used.vms)
    megabytes = _granted("SLURM_MEM_PER_NODE") or (
        _granted("SLURM_MEM_PER_CPU") * _granted("SLURM_CPUS_ON_NODE")
    )
    if megabytes:
        room.append(megabytes * 2**20 - (used.rss - getattr(used, "shared", 0)))
    return max(0, min(room))


def format_bytes(size: float) -> str:
    """A size such as "640 MB" or "3.2 GB"."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


@functools.cache
def _usable_cpus() -> int:
    import joblib

    return min([joblib.cpu_count(), *filter(None, map(_granted, _CPU_VARIABLES))])


def _granted(variable: str) -> int:
    """A scheduler's grant, or 0 where there is none."""
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def _cgroup_room() -> Iterator[int]:
    """Free bytes under each memory limit of our control group and of those above it.

    Cached file pages, a memory-mapped .bed among them, are not counted as used: the kernel drops
    them when it must. Shared memory and tmpfs are listed among them, but cannot be dropped.
    """
    if not _MEMBERSHIP.exists():
        return
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers == "":
            root, limit_name, used = _CGROUP_ROOT, "memory.max", ("anon", "shmem")
        elif controllers == "memory":
            root, limit_name, used = (
                _CGROUP_ROOT / "memory",
                "memory.limit_in_bytes",
                ("total_rss", "total_shmem"),
            )
        else:
            continue
        relative = Path(group.lstrip("/"))
        for folder in (root / path for path in (relative, *relative.parents)):
            try:
                limit = (folder / limit_name).read_text().strip()
                words = (folder / "memory.stat").read_text().split()
            except OSError:  # A container sees only its own part of the hierarchy.
                continue
            if limit != "max":
                sizes = dict(zip(words[::2], words[1::2], strict=True))
                yield int(limit) - sum(int(sizes.get(name, 0)) for name in used)
