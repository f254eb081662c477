"""NDJSON in over HTTP, SQL, gzip NDJSON out over HTTP: deliver against Benthos and Tenzir."""

import json
import random
import socket
import statistics
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import benthos
import compare
import inputs
import measure
import report
import servers
import tenzir
from cloudtrail import Record
from setting import REFERENCE_SQL, ROOT, Setting, build_go

REFERENCE = [REFERENCE_SQL.read_text()]
TEN_QUERIES = REFERENCE + (ROOT / "bench/queries/other_jobs.sql").read_text().split("\n\n")
PEERS_SHARE = 4  # the peers get one record in so many
MOST_PEER_RUNS = 3
SINGLES_CONNECTIONS = 128
HANGING_JOBS = 500


def irregular(record: Record, rng: random.Random) -> str:
    escaped = json.loads(inputs.escaped(record, rng))
    return rng.choice((inputs.COMPACT, inputs.ASCII))(
        json.loads(inputs.shuffled(json.loads(inputs.missing(escaped, rng)), rng))
    )


@dataclass(frozen=True)
class Case:
    name: str
    source: inputs.Input
    divisor: int = 1  # of --records
    plain: bool = False
    singles: bool = False  # one record a request
    queries: Sequence[str] = tuple(REFERENCE)
    mappings: Sequence[str] = ("reference.blobl",)
    with_tenzir: bool = False

    @property
    def form(self) -> dict[str, int]:
        singles = {"records": 1, "connections": SINGLES_CONNECTIONS} if self.singles else {}
        return {"plain": self.plain, **singles}


NARROW, WIDE = inputs.generated("narrow"), inputs.generated("wide")
CASES = [
    Case("narrow", NARROW, with_tenzir=True),
    Case("wide", WIDE, 4, with_tenzir=True),
    Case("narrow, uncompressed", NARROW, plain=True),
    Case("wide, uncompressed", WIDE, 4, plain=True),
    Case("narrow, irregular", inputs.rewritten("narrow", irregular), 2, mappings=["missing_keys.blobl"]),
    Case(
        "narrow, ten jobs", NARROW, 4, queries=TEN_QUERIES, mappings=["reference.blobl", "other_jobs.blobl"]
    ),
    Case("narrow, one a request", NARROW, 20, plain=True, singles=True),
]


@dataclass(frozen=True)
class Result:
    cpu: float
    wall: float
    memory: int
    gzip_ratio: float


@dataclass
class Contender:
    name: str
    start: Callable[[str], AbstractContextManager[servers.Server]]  # with the sink's URL
    count: int
    repeats: int
    runs: list[Result] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return self.count / statistics.median(run.cpu for run in self.runs)


@contextmanager
def deliver_with_jobs(setting: Setting, sink_url: str, queries: Sequence[str]) -> Iterator[servers.Server]:
    with servers.deliver(setting) as server:
        for sql in queries:
            server.add_job(servers.ACCOUNT, server.add_transformer(sql), sink_url, interval=1)
        yield server


def peak_memory(server: servers.Server) -> int:
    return sum(measure.family_peaks(server.pid).values())


def push(load: servers.Load, server: servers.Server, **details: object) -> Result:
    before = measure.family_cpu(server.pid)
    answer = load.order("push", server, **details)
    cpu = measure.family_cpu(server.pid) - before
    return Result(cpu, answer["seconds"], peak_memory(server), answer["gzip_ratio"])


def write_expected(setting: Setting, source: Path, queries: Sequence[str], expected: Path) -> int:
    """Writes what deliver transform makes of the input with each query, and returns how many rows that is."""
    with expected.open("wb") as file:
        for sql in queries:
            command = [str(setting.deliver), "transform", "-q", sql, str(source)]
            subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)
    return sum(1 for _ in compare.lines(expected))


def contenders(setting: Setting, case: Case) -> list[Contender]:
    count = max(setting.records // case.divisor, PEERS_SHARE)
    fewer = count // PEERS_SHARE, min(setting.repeats, MOST_PEER_RUNS)
    mappings, gather = benthos.mappings(*case.mappings), SINGLES_CONNECTIONS if case.singles else 0
    return [
        Contender(
            "deliver", lambda url: deliver_with_jobs(setting, url, case.queries), count, setting.repeats
        ),
        Contender("Benthos", lambda url: benthos.server(setting, url, mappings, case.plain, gather), *fewer),
        *([Contender("Tenzir", lambda url: tenzir.server(setting, url), *fewer)] if case.with_tenzir else []),
    ]


def turns(setting: Setting, case: Case, contender: Contender) -> Iterator[None]:
    """Yields after each of a contender's runs, all on one server."""
    source = case.source(setting, contender.count)
    expected, received = setting.scratch / "expected.ndjson", setting.scratch / "received.ndjson"
    rows = write_expected(setting, source, case.queries, expected)
    with servers.load(build_go("load"), source, received) as load, contender.start(load.sink_url) as server:
        for run in range(1, contender.repeats + 1):
            report.progress(f"service: {case.name}, {contender.name}")
            contender.runs.append(push(load, server, form=case.form, expect=run * rows))
            if run == 1:
                compare.same_in_any_order(expected, received, contender.name)
            expected.unlink(missing_ok=True)
            received.unlink(missing_ok=True)
            yield


def race(setting: Setting, case: Case) -> list[list[str]]:
    everyone = contenders(setting, case)
    for _ in zip_longest(*(turns(setting, case, contender) for contender in everyone)):
        pass
    return [
        [
            case.name,
            c.name,
            f"{c.count:,}",
            f"{c.rate:,.0f}",
            report.ratio(c.rate, everyone[1].rate),
            f"{c.count / statistics.median(run.wall for run in c.runs):,.0f}",
            report.mebibytes(max(run.memory for run in c.runs)),
            f"{c.runs[0].gzip_ratio:.1f}",
        ]
        for c in everyone
    ]


def memory_under_load(setting: Setting, source: Path, rows: int, backlog: int, live: int) -> int:
    """Ten jobs start so many inputs behind, while so many more come in."""
    with servers.load(build_go("load"), source) as load, servers.deliver(setting) as server:
        jobs = [
            server.add_paused_job(destination_conf=load.sink_url, transformer_id=server.add_transformer(sql))
            for sql in TEN_QUERIES
        ]
        load.order("push", server, times=backlog)
        for job in jobs:
            server.call("PUT", job, {"enabled": True})
        return push(load, server, times=live, expect=(backlog + live) * rows).memory


def memory_when_hanging(setting: Setting, source: Path) -> int:
    """Each job has a Splunk of its own that never answers. Splunk's rows wait uncompressed."""
    with ExitStack() as stack:
        load = stack.enter_context(servers.load(build_go("load"), source))
        server = stack.enter_context(servers.deliver(setting))
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(HANGING_JOBS)]
        for listener in listeners:
            url = f"splunk://127.0.0.1:{listener.getsockname()[1]}/services/collector/event?tls=false"
            job = {"dataset": "http_requests", "enabled": True, "destination_conf": url}
            server.call("POST", f"{servers.ACCOUNT}/logpush/jobs", job)
        load.order("push", server)
        for listener in listeners:
            listener.settimeout(60)
            stack.enter_context(listener.accept()[0])
        return peak_memory(server)


def report_memory(setting: Setting) -> None:
    count = setting.count("wide")
    source = NARROW(setting, count)
    rows = write_expected(setting, source, TEN_QUERIES, setting.scratch / "expected.ndjson")
    report.progress("service: memory")
    loads = {"Ten jobs": (1, 1), "Ten times the backlog": (10, 1), "Ten times the input": (1, 10)}
    peaks = {name: memory_under_load(setting, source, rows, *times) for name, times in loads.items()}
    peaks[f"{HANGING_JOBS} jobs whose destinations hang"] = memory_when_hanging(setting, source)
    report.table(
        "The service's memory",
        f"The sum of the peaks of the server's processes, in one run each. Ten jobs start {count:,} narrow "
        "records behind while as many more come in, and the sink gets as many rows as it should. In the last "
        "row each job has a Splunk of its own, which takes a request and never answers.",
        ["Load", "Peak MiB", "Against the first"],
        [
            [name, report.mebibytes(peak), report.ratio(peak, peaks["Ten jobs"])]
            for name, peak in peaks.items()
        ],
    )


def run(setting: Setting) -> None:
    report.table(
        "The service",
        "The reference query, on gzip requests of 5,000 records over 4 connections, unless the case says "
        f"otherwise. Single records come uncompressed over {SINGLES_CONNECTIONS} connections. Irregular "
        "records have shuffled and missing keys, and escapes. Ten jobs are ten queries, or a fan-out of ten "
        f"mappings. Medians of {setting.repeats} interleaved runs (of at most {MOST_PEER_RUNS} for the "
        "peers) on servers that stay up, and the highest peak. "
        "CPU and memory are the server's processes only. deliver syncs each "
        f"request to disk; Benthos and Tenzir {tenzir.VERSION} use no disk. Wall time is shared with the "
        "sender and sink, and includes deliver's last upload interval of 1 s. All outputs agree with deliver "
        "transform's, in any order.",
        [
            "Case",
            "Server",
            "Records",
            "Records/CPU s",
            "Against Benthos",
            "Records/s",
            "Peak MiB",
            "gzip ratio",
        ],
        [row for case in CASES for row in race(setting, case)],
    )
    report_memory(setting)
