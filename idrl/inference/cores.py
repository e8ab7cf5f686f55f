"""How many threads this process can keep busy."""

import math
import os
from pathlib import Path


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that it may run on, within its container's CPU quota, which the runtimes ignore."""
    cores = os.process_cpu_count() or 1
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:  # cgroup v2, v1
        if (cgroup / names[0]).is_file():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota not in {"max", "-1"}:
                return min(cores, math.ceil(int(quota) / int(period)))
    return cores
