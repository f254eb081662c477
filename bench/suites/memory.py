"""Peak memory of deliver transform as its input grows tenfold."""

import statistics

import measure
import report
from setting import FIELDS, Setting


def run(setting: Setting) -> None:
    rows = []
    output = setting.scratch / "out.ndjson.gz"
    for shape in FIELDS:
        report.progress(f"memory: {shape}")
        source = setting.input(shape, setting.count(shape))
        once = setting.transform(source, output)
        small, large = (
            statistics.median_high(measure.peak_memory(command) for _ in range(setting.repeats))
            for command in (once, once + [str(source)] * 9)
        )
        sizes = (source.stat().st_size, small, large)
        rows.append([shape, *map(report.mebibytes, sizes), report.ratio(large, small)])
    report.table(
        "Memory",
        "The sum of both processes' peak resident memory, with gzip output; "
        f"median of {setting.repeats} runs. The tenfold input is the same file named ten times.",
        ["Records", "Input MiB", "Peak MiB", "Peak MiB, tenfold input", "Growth"],
        rows,
    )
