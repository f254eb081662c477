"""Time and memory of a process together with its children, on Linux."""

import os
import re
import resource
import statistics
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


@dataclass(frozen=True)
class Timing:
    cpu: float
    wall: float


def median(timings: Iterable[Timing]) -> Timing:
    runs = list(timings)
    return Timing(statistics.median(t.cpu for t in runs), statistics.median(t.wall for t in runs))


def rusage_cpu(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def timed(command: list[str], folder: Path | None = None) -> Timing:
    """Times a whole process. Its CPU time includes that of the children it waited for."""
    cpu, wall = rusage_cpu(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, text=True, check=False)
    timing = Timing(rusage_cpu(resource.RUSAGE_CHILDREN) - cpu, time.perf_counter() - wall)
    check(command, done.returncode, done.stderr)
    return timing


def peak_memory(command: list[str]) -> int:
    """Sums the peak resident bytes of a process and its children. Watching costs time, so it is not timed."""
    peaks: dict[int, int] = {}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            # The latest reading, not the highest: until it execs, a child shows its parent's.
            peaks |= family_peaks(process.pid)
            time.sleep(0.001)
        check(command, process.returncode, process.communicate()[1])
    return sum(peaks.values())


def check(command: list[str], status: int, errors: str) -> None:
    if status != 0:
        raise RuntimeError(f"{' '.join(command)} ended with status {status}:\n{errors}")


def family(pid: int) -> list[int]:
    """Returns a process and its living descendants."""
    pids = [pid]
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                pids += family(int(child))
    return pids


def status_bytes(pid: int, key: str) -> int:
    """Reads a size, such as VmHWM, from the kernel's status of a process; 0 if that has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(rf"^{key}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE):
            return int(found[1]) * 1024
    return 0


def family_peaks(pid: int) -> dict[int, int]:
    return {member: peak for member in family(pid) if (peak := status_bytes(member, "VmHWM"))}


def family_cpu(pid: int) -> float:
    """Returns the CPU seconds so far of a running process and its descendants, living or ended."""
    ticks = 0
    for member in family(pid):
        after_name = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
        ticks += sum(map(int, after_name[11:15]))  # utime, stime, cutime, cstime
    return ticks / os.sysconf("SC_CLK_TCK")
