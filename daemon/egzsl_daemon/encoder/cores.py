"""How many cores this process may really use."""

import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """The cores that we may be scheduled on, capped by a container's or a service's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min([cores or 1, *cpu_quotas(Path("/"))]))


def cpu_quotas(root: Path) -> list[float]:
    """Every limit, in cores, on our control group and on those above it."""
    groups = [Path()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            groups += [group, *group.parents]

    quotas = []
    mount = root / "sys/fs/cgroup"
    for group in set(groups):
        version_2 = [mount / group / "cpu.max"]
        version_1 = [mount / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")]
        for files in (version_2, version_1):
            with suppress(OSError, ValueError):  # No such file, or the quota is "max".
                quota, period = (int(word) for file in files for word in file.read_text().split())
                if quota > 0:
                    quotas.append(quota / period)
    return quotas
