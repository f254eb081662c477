"""The reference query from file to file, against DuckDB and Polars."""

import compare
import measure
import race
import report
from race import Contender, Course
from setting import FIELDS, Setting


def gzip_ratio(contender: Contender) -> str:
    output = contender.output
    if output.suffix != ".gz":
        return ""
    return f"{sum(map(len, compare.lines(output))) / output.stat().st_size:.1f}"


def run(setting: Setting) -> None:
    details, summary, inputs = [], [], []
    for shape, fields in FIELDS.items():
        count = setting.count(shape)
        source = setting.input(shape, count)
        size = source.stat().st_size // count
        inputs.append(f"{shape} is {count:,} records of {len(fields)} fields and {size:,} B")
        for form, suffix in {"plain": ".ndjson", "gzip": ".ndjson.gz"}.items():
            case = f"{shape}, {form}"
            report.progress(f"files: {case}")
            course = Course(setting, race.REFERENCE, source, setting.input(shape, 1), suffix)
            ours, peers = race.race(course, setting.repeats)
            ours.memory = measure.peak_memory(ours.command())
            packed = {c.label: gzip_ratio(c) for c in [ours, *peers]}
            details += [
                [
                    case,
                    c.label,
                    f"{c.typical.cpu / count * 1e9:,.0f}",
                    f"{c.typical.wall / count * 1e9:,.0f}",
                    report.mebibytes(c.memory),
                    packed[c.label],
                ]
                for c in [ours, *peers]
            ]
            fastest, leanest = race.best(peers)[0], min(peers, key=lambda c: c.memory)
            summary.append(
                [
                    case,
                    *race.ratios(ours, peers),
                    f"{report.ratio(leanest.memory, ours.memory)} ({leanest.name})",
                    packed[ours.label] and f"{packed[ours.label]} against {packed[fastest.label]}",
                ]
            )
    report.table(
        "File to file",
        "The best peer's cost over deliver's: above 1, deliver is ahead. Outputs agree, record by record.",
        ["Case", "CPU", "Wall time", "Peak memory", "gzip ratio, against the fastest peer's"],
        summary,
    )
    report.table(
        "File to file, in detail",
        f"Medians of {setting.repeats} interleaved runs; {'; '.join(inputs)}. "
        "Each follows an untimed run on one record. deliver's figures cover both its processes from start "
        "to exit. The peers' leave out Python's start-up and imports; their memory includes any input that "
        f"they map. {race.METHOD}",
        ["Case", "Contender", "CPU ns/record", "Wall ns/record", "Peak MiB", "gzip ratio"],
        details,
    )
