"""One query over one file, in deliver transform and in DuckDB and Polars, side by side."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import compare
import measure
import report
from measure import Timing
from peers import in_duckdb, in_polars
from setting import REFERENCE_SQL, ROOT, Setting

PEERS = {"DuckDB": in_duckdb, "Polars": in_polars}
BENCH = ROOT / "bench"  # where Python finds the peers
BEATEN = 1.5
METHOD = (
    "The peers get their schema and only the columns that they need, and the best of their variants counts. "
    f"A variant whose first run takes over {BEATEN} times the best peer's CPU and wall time is not repeated."
)


@dataclass(frozen=True)
class Query:
    name: str  # as the peers know it
    sql: Path
    dataset: Path | None = None
    allowed: compare.Difference | None = None

    def command(self, setting: Setting, source: Path, output: Path) -> list[str]:
        flags = ["--dataset", str(self.dataset)] if self.dataset else []
        return setting.transform(source, output, self.sql) + flags


REFERENCE = Query("reference", REFERENCE_SQL)


@dataclass(frozen=True)
class Course:
    setting: Setting
    query: Query
    source: Path
    warm_up: Path  # a small file of the same shape
    suffix: str = ".ndjson"
    runs_a_turn: int = 1  # above 1, a turn gives their median


@dataclass
class Contender:
    course: Course
    name: str
    variant: str = ""
    memory: int = 0
    timings: list[Timing] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.variant})" if self.variant else self.name

    @property
    def output(self) -> Path:
        return self.course.setting.scratch / f"{self.label}{self.course.suffix}"

    @property
    def typical(self) -> Timing:
        return measure.median(self.timings)

    def command(self) -> list[str]:
        query, source = self.course.query, self.course.source
        if self.name not in PEERS:
            return query.command(self.course.setting, source, self.output)
        arguments = [PEERS[self.name].__name__, query.name, self.variant, str(source), str(self.output)]
        return [sys.executable, "-m", "peers", *arguments]

    def time_command(self, command: list[str]) -> Timing:
        # Freeing the last run's file is nobody's work.
        self.output.unlink(missing_ok=True)
        return measure.timed(command, BENCH)

    def take_turn(self) -> None:
        course = self.course
        if self.name in PEERS:
            self.output.unlink(missing_ok=True)
            command = [*self.command(), str(course.warm_up), str(course.runs_a_turn)]
            cost = json.loads(subprocess.check_output(command, cwd=BENCH))
            self.memory = cost["memory"]
            self.timings.append(Timing(cost["cpu"], cost["wall"]))
            return
        # As for the peers, a small file first brings the programs into the page cache.
        measure.timed(course.query.command(course.setting, course.warm_up, Path(os.devnull)))
        runs = [self.time_command(self.command()) for _ in range(course.runs_a_turn)]
        self.timings.append(measure.median(runs))


def best(contenders: list[Contender]) -> tuple[Contender, Contender]:
    """Returns the one with the least CPU time, and the one with the least wall time."""
    return min(contenders, key=lambda c: c.typical.cpu), min(contenders, key=lambda c: c.typical.wall)


def ratios(ours: Contender, peers: list[Contender]) -> list[str]:
    by_cpu, by_wall = best(peers)
    return [
        f"{report.ratio(by_cpu.typical.cpu, ours.typical.cpu)} ({by_cpu.name})",
        f"{report.ratio(by_wall.typical.wall, ours.typical.wall)} ({by_wall.name})",
    ]


def check(ours: Contender, peers: list[Contender]) -> None:
    # Parsing is slow, and variants often write the same bytes.
    distinct = {hashlib.sha256(peer.output.read_bytes()).digest(): peer for peer in peers}
    for peer in distinct.values():
        compare.same_in_order(ours.output, peer.output, peer.label, ours.course.query.allowed)


def race(course: Course, turns: int) -> tuple[Contender, list[Contender]]:
    """Returns deliver and every variant of each peer, with their times. Their outputs agree."""
    ours = Contender(course, "deliver")
    peers = [
        Contender(course, name, v) for name, peer in PEERS.items() for v in peer.QUERIES[course.query.name]
    ]
    for contender in [ours, *peers]:
        contender.take_turn()
    check(ours, peers)
    by_cpu, by_wall = (c.typical for c in best(peers))
    close = [c for c in peers if min(c.typical.cpu / by_cpu.cpu, c.typical.wall / by_wall.wall) <= BEATEN]
    for _ in range(turns - 1):
        for contender in [ours, *close]:
            contender.take_turn()
    return ours, peers
