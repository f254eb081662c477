"""The reference query with engines as children, against engines that engine-host starts."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import compare
import measure
import report
from measure import Timing
from setting import FIELDS, Setting


@contextmanager
def engine_host(setting: Setting) -> Iterator[tuple[int, str]]:
    """Yields its process id and its socket."""
    program = setting.deliver.with_name("engine-host")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        socket = f"{folder}/host.sock"
        with subprocess.Popen([program, "--socket", socket], stderr=subprocess.DEVNULL) as process:
            try:
                while not Path(socket).exists():
                    if process.poll() is not None:
                        raise RuntimeError(f"{program} ended with status {process.returncode}")
                    time.sleep(0.01)
                yield process.pid, socket
            finally:
                process.terminate()


def timed(command: list[str], output: Path, host: int) -> Timing:
    """Adds the CPU time of engine-host and its engines, which are not deliver's children."""
    output.unlink(missing_ok=True)
    before = measure.family_cpu(host)
    own = measure.timed(command)
    return Timing(own.cpu + measure.family_cpu(host) - before, own.wall)


def overhead(direct: list[float], hosted: list[float]) -> str:
    changes = [100 * (b / a - 1) for a, b in zip(direct, hosted, strict=True)]
    return f"{statistics.median(changes):+.1f}% ({min(changes):+.1f} to {max(changes):+.1f})"


def run(setting: Setting) -> None:
    rows, pairs = [], 4 * setting.repeats
    outputs = {mode: setting.scratch / f"{mode}.ndjson" for mode in ("direct", "hosted")}
    with engine_host(setting) as (host, socket):
        for shape in FIELDS:
            report.progress(f"sidecar: {shape}")
            count = setting.count(shape)
            source = setting.input(shape, count)
            commands = {mode: setting.transform(source, output) for mode, output in outputs.items()}
            commands["hosted"] += ["--engine-host", socket]
            timings: dict[str, list[Timing]] = {mode: [] for mode in outputs}
            for pair in range(pairs):
                for mode in sorted(outputs, reverse=pair % 2 == 1):
                    timings[mode].append(timed(commands[mode], outputs[mode], host))
            compare.same_in_order(outputs["direct"], outputs["hosted"], "engine-host")
            direct, hosted = timings.values()
            rows.append(
                [
                    shape,
                    *(
                        f"{statistics.mean(t.cpu for t in runs) / count * 1e9:,.0f}"
                        for runs in (direct, hosted)
                    ),
                    overhead([t.cpu for t in direct], [t.cpu for t in hosted]),
                    overhead([t.wall for t in direct], [t.wall for t in hosted]),
                ]
            )
        memory = report.mebibytes(measure.status_bytes(host, "VmHWM"))
    report.table(
        "Through engine-host",
        f"deliver transform, file to file, in {pairs} pairs of runs in alternating order: mean CPU time of "
        "all processes, and the median and range of the pairs' differences. engine-host's share of a run is "
        f"read in clock ticks. Outputs agree. engine-host itself peaked at {memory} MiB.",
        ["Records", "Child: CPU ns/record", "engine-host: CPU ns/record", "CPU cost", "Wall time cost"],
        rows,
    )
