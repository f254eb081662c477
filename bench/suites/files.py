"""The reference query from file to file, against DuckDB and Polars."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import compare
import measure
import peers
import report
from measure import Timing
from setting import FIELDS, Setting


@dataclass
class Contender:
    name: str
    variant: str  # empty for deliver
    source: Path
    output: Path
    memory: int = 0
    gzip_ratio: str = ""
    timings: list[Timing] = field(default_factory=list)

    def run(self, setting: Setting) -> Timing:
        # Freeing the last run's file is nobody's work.
        self.output.unlink(missing_ok=True)
        if not self.variant:
            # As for the peers, one record first brings the programs into the page cache.
            measure.timed(setting.transform(setting.input("narrow", 1), Path(os.devnull)))
            return measure.timed(setting.transform(self.source, self.output))
        command = [
            sys.executable,
            peers.__file__,
            self.name,
            self.variant,
            str(self.source),
            str(self.output),
        ]
        cost = json.loads(subprocess.check_output(command))
        self.memory = cost["memory"]
        return Timing(cost["cpu"], cost["wall"])

    def note_compression(self) -> None:
        if self.output.suffix == ".gz":
            self.gzip_ratio = f"{sum(map(len, compare.lines(self.output))) / self.output.stat().st_size:.1f}"


def race(setting: Setting, source: Path, suffix: str) -> list[Contender]:
    """Returns deliver, then every variant of each peer, with its runs."""
    ours = Contender("deliver", "", source, setting.scratch / f"deliver{suffix}")
    ours.memory = measure.peak_memory(setting.transform(source, ours.output))
    ours.note_compression()
    contenders = [ours]
    for name, variants in peers.PEERS.items():
        for variant in variants:
            peer = Contender(name, variant, source, setting.scratch / f"peer{suffix}")
            peer.run(setting)
            compare.same_in_order(ours.output, peer.output, f"{name} ({variant})")
            peer.note_compression()
            contenders.append(peer)
    for _ in range(setting.repeats):
        for contender in contenders:
            contender.timings.append(contender.run(setting))
    return contenders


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
            results = [(c, measure.median(c.timings)) for c in race(setting, source, suffix)]
            ours, our_time = results[0]
            details += [
                [
                    case,
                    f"{c.name} ({c.variant})" if c.variant else c.name,
                    f"{timing.cpu / count * 1e9:,.0f}",
                    f"{timing.wall / count * 1e9:,.0f}",
                    report.mebibytes(c.memory),
                    c.gzip_ratio,
                ]
                for c, timing in results
            ]
            by_cpu, least_cpu = min(results[1:], key=lambda result: result[1].cpu)
            by_wall, least_wall = min(results[1:], key=lambda result: result[1].wall)
            leanest = min((c for c, _ in results[1:]), key=lambda c: c.memory)
            summary.append(
                [
                    case,
                    f"{report.ratio(least_cpu.cpu, our_time.cpu)} ({by_cpu.name})",
                    f"{report.ratio(least_wall.wall, our_time.wall)} ({by_wall.name})",
                    f"{report.ratio(leanest.memory, ours.memory)} ({leanest.name})",
                    ours.gzip_ratio and f"{ours.gzip_ratio} against {by_cpu.gzip_ratio}",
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
        "they map.",
        ["Case", "Contender", "CPU ns/record", "Wall ns/record", "Peak MiB", "gzip ratio"],
        details,
    )
