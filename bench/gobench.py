"""Runs the Go benchmarks of internal/transform, which time one stage of it."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

from setting import ROOT, Setting

PACKAGE = ROOT / "internal/transform"


@cache
def program(setting: Setting) -> Path:
    path = setting.scratch / "transform.test"
    subprocess.run(["go", "test", "-c", "-o", path], cwd=PACKAGE, check=True)
    return path


def seconds(setting: Setting, name: str, source: Path, length: str = "1s") -> float:
    """Returns the mean time of one operation."""
    output = subprocess.check_output(
        [program(setting), "-test.run", "^$", "-test.bench", f"^Benchmark{name}$", "-test.benchtime", length],
        cwd=PACKAGE,
        env=os.environ | {"DELIVER_BENCH_INPUT": str(source)},
        text=True,
    )
    [nanoseconds] = re.findall(r"([\d.]+) ns/op", output)
    return float(nanoseconds) / 1e9
