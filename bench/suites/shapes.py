"""Other datasets, queries and forms of input, large and small, against DuckDB and Polars."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import compare
import inputs
import race
import report
from inputs import compressed, generated, rewritten
from peers import in_duckdb
from race import REFERENCE, Contender, Course, Query
from setting import ROOT, Setting

SMALL = 1000
SMALL_RUNS = 9
RECIPE = ROOT / "examples/recipes/cloudtrail"
CLOUDTRAIL = Query("cloudtrail", RECIPE / "query.sql", RECIPE / "dataset.yaml", compare.NULL_MEMBERS)


@dataclass(frozen=True)
class Case:
    query: Query
    input: inputs.Input
    share: float  # of --records; by default that makes about 200 MB


def query(name: str, allowed: compare.Difference | None = None) -> Query:
    return Query(name, ROOT / f"bench/queries/{name}.sql", allowed=allowed)


CASES = {
    "firewall": Case(query("firewall"), generated("firewall_events"), 0.125),
    "dns": Case(query("dns"), generated("dns_logs"), 0.8),
    "gateway": Case(query("gateway"), generated("gateway_http"), 0.1),
    "shuffled-narrow": Case(REFERENCE, rewritten("narrow", inputs.shuffled), 0.5),
    "shuffled-wide": Case(REFERENCE, rewritten("wide", inputs.shuffled), 0.1),
    "missing-narrow": Case(REFERENCE, rewritten("narrow", inputs.missing), 0.5),
    "missing-wide": Case(REFERENCE, rewritten("wide", inputs.missing), 0.1),
    "spaces-narrow": Case(REFERENCE, rewritten("narrow", inputs.spaced), 0.5),
    "spaces-wide": Case(REFERENCE, rewritten("wide", inputs.spaced), 0.1),
    "escapes": Case(REFERENCE, rewritten("narrow", inputs.escaped), 0.5),
    "cloudtrail": Case(CLOUDTRAIL, inputs.cloudtrail_lines, 0.15),
    "cloudtrail-wrapped": Case(
        replace(CLOUDTRAIL, name="cloudtrail-wrapped"), inputs.cloudtrail_wrappers, 0.15
    ),
    "replace": Case(query("replace", compare.WHOLE_FLOATS), generated("wide"), 0.1),
    "one-percent": Case(query("one-percent", compare.WHOLE_FLOATS), generated("wide"), 0.1),
    "json-access": Case(query("json-access"), generated("nested"), 0.3),
    "unnest": Case(query("unnest"), generated("nested"), 0.3),
    "gzip-narrow": Case(REFERENCE, compressed("narrow", ".gz"), 0.5),
    "gzip-wide": Case(REFERENCE, compressed("wide", ".gz"), 0.1),
    "zstd-narrow": Case(REFERENCE, compressed("narrow", ".zst"), 0.5),
    "zstd-wide": Case(REFERENCE, compressed("wide", ".zst"), 0.1),
}


def each_peers_best(peers: list[Contender]) -> list[Contender]:
    return [race.best([c for c in peers if c.name == name])[0] for name in race.PEERS]


def milliseconds(contenders: list[Contender], decimals: int) -> list[str]:
    return [
        f"{c.typical.cpu * 1000:,.{decimals}f} / {c.typical.wall * 1000:,.{decimals}f}" for c in contenders
    ]


def large_row(course: Course, count: int) -> list[str]:
    ours, peers = race.race(course, course.setting.repeats)
    rows_out = sum(1 for _ in compare.lines(ours.output))
    return [
        f"{count:,}",
        f"{course.source.stat().st_size / 1e6:,.0f}",
        f"{rows_out / count:.0%}",
        *milliseconds([ours, *each_peers_best(peers)], 0),
        *race.ratios(ours, peers),
    ]


def as_user_runs(contender: Contender) -> list[str]:
    if contender.name != "DuckDB":
        return contender.command()
    chosen = in_duckdb.QUERIES[contender.course.query.name][contender.variant]
    return in_duckdb.shell_command(chosen, str(contender.course.source), str(contender.output))


def small_row(course: Course) -> list[str]:
    ours, peers = race.race(course, turns=1)
    warm = each_peers_best(peers)
    commands = [replace(c, timings=[]) for c in [ours, *warm]]
    for _ in range(course.setting.repeats):
        for contender in commands:
            contender.timings.append(contender.time_command(as_user_runs(contender)))
    race.check(commands[0], commands[1:])
    return [
        *milliseconds(commands, 0),
        *race.ratios(commands[0], commands[1:]),
        *milliseconds(warm, 1),
        *race.ratios(commands[0], peers),
    ]


def run(setting: Setting) -> None:
    large, small = [], []
    for name in setting.cases or CASES:
        case = CASES[name]
        count = max(int(setting.records * case.share), SMALL)
        source, sample = case.input(setting, count), case.input(setting, SMALL)
        report.progress(
            f"shapes: {name}: {shlex.join(case.query.command(setting, source, Path('out.ndjson')))}"
        )
        large.append([name, *large_row(Course(setting, case.query, source, sample), count)])
        small.append([name, *small_row(Course(setting, case.query, sample, sample, runs_a_turn=SMALL_RUNS))])
    report.table(
        "Other shapes",
        f"File to plain file; times are CPU / wall ms, as medians of {setting.repeats} interleaved runs. A "
        "ratio is the best peer's time over deliver's: above 1, deliver is ahead. A peer's cell is its "
        "variant with the least CPU time; a wall ratio takes the quickest. deliver's times run from "
        f"start to exit; the peers' leave out Python's start-up and imports. {race.METHOD} They also get the "
        "keys of nested objects, and deliver does not. The queries are in bench/queries, but for the "
        "CloudTrail recipe and, where a case names only a form of input, the reference query. Shuffled "
        "records each have an order of their own; a key is missing with a chance of "
        f"{inputs.MISSING_SHARE:.0%}; a wrapper holds {inputs.EVENTS_A_WRAPPER:,} events. Outputs agree "
        f"record by record, but for white space, escapes, {compare.WHOLE_FLOATS.name} (replace, one-percent) "
        f"and {compare.NULL_MEMBERS.name} (cloudtrail).",
        ["Case", "Records", "File MB", "Rows out", "deliver", *race.PEERS, "CPU", "Wall time"],
        large,
    )
    report.table(
        "Other shapes, small files",
        f"The same cases on {SMALL:,} records, in CPU / wall ms. First as whole commands, from start to "
        f"exit: DuckDB's own shell, and a Python script for Polars; medians of {setting.repeats} interleaved "
        "runs. Then deliver's whole command against the peers in a warm Python process; medians of "
        f"{SMALL_RUNS} runs.",
        [
            *("Case", "deliver", *race.PEERS, "CPU", "Wall time"),
            *(f"{name}, warm" for name in (*race.PEERS, "CPU", "Wall time")),
        ],
        small,
    )
