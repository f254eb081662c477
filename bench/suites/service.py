"""gzip NDJSON in over HTTP, the reference query, gzip NDJSON out over HTTP: deliver against Benthos."""

import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import compare
import measure
import report
import servers
from setting import FIELDS, Setting, build_go


@dataclass(frozen=True)
class Result:
    cpu: float
    wall: float
    memory: int
    gzip_ratio: float


@contextmanager
def deliver_with_job(setting: Setting, sink_url: str) -> Iterator[servers.Server]:
    with servers.deliver(setting) as server:
        server.add_job(servers.ACCOUNT, server.add_transformer(), sink_url, interval=1)
        yield server


def push(load: servers.Load, server: servers.Server, expected_records: int) -> Result:
    before = measure.family_cpu(server.pid)
    answer = load.order("push", server, expect=expected_records)
    cpu = measure.family_cpu(server.pid) - before
    return Result(
        cpu, answer["seconds"], sum(measure.family_peaks(server.pid).values()), answer["gzip_ratio"]
    )


def race(setting: Setting, shape: str) -> dict[str, list[Result]]:
    load_program, benthos = build_go("load"), build_go("benthos")
    source = setting.input(shape, setting.count(shape))
    expected, received = setting.scratch / "expected.ndjson", setting.scratch / "received.ndjson"
    subprocess.run(setting.transform(source, expected), check=True, capture_output=True)
    expected_records = sum(1 for _ in compare.lines(expected))

    results: dict[str, list[Result]] = {"deliver": [], "Benthos": []}
    for repeat in range(setting.repeats):
        for name, runs in results.items():
            report.progress(f"service: {shape}, {name}")
            with servers.load(load_program, source, received) as load:
                sink = load.sink_url
                start = (
                    deliver_with_job(setting, sink) if name == "deliver" else servers.benthos(benthos, sink)
                )
                with start as server:
                    runs.append(push(load, server, expected_records))
            if repeat == 0:
                compare.same_in_any_order(expected, received, name)
    return results


def run(setting: Setting) -> None:
    rows = []
    for shape in FIELDS:
        results, count = race(setting, shape), setting.count(shape)
        rates = {name: count / statistics.median(r.cpu for r in runs) for name, runs in results.items()}
        rows += [
            [
                shape,
                name,
                f"{rates[name]:,.0f}",
                report.ratio(rates[name], rates["Benthos"]),
                f"{count / statistics.median(r.wall for r in runs):,.0f}",
                report.mebibytes(max(r.memory for r in runs)),
                f"{runs[0].gzip_ratio:.1f}",
            ]
            for name, runs in results.items()
        ]
    report.table(
        "The service",
        f"{setting.count('narrow'):,} narrow or {setting.count('wide'):,} wide records in requests of 5,000 "
        f"on 4 connections; medians of {setting.repeats} interleaved runs, and the highest peak. CPU and "
        "memory are the server's processes only. deliver syncs each request to disk; Benthos uses no disk. "
        "Wall time is shared with the sender and sink, and includes deliver's last upload interval of 1 s. "
        "Both outputs agree with deliver transform's, in any order.",
        ["Records", "Server", "Records/CPU s", "Against Benthos", "Records/s", "Peak MiB", "gzip ratio"],
        rows,
    )
