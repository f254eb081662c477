"""What the redacting functions cost: alone, and in a whole query."""

import json
import os
import statistics
import subprocess
from pathlib import Path

import compare
import measure
import report
from setting import REFERENCE_SQL, Setting, build_go

REGEX = r"regexp_replace(ClientIP, '\.\d+\.\d+$', '.XXX.XXX')"
MASK = "mask_ip(ClientIP)"
PSEUDONYM = "pseudonym(ClientIP, 'bench')"
# Several calls a record lift a function's cost clear of the noise in decoding.
CALLS = 8


def race(setting: Setting, shape: str, queries: dict[str, str]) -> dict[str, float]:
    """Returns each query's median CPU nanoseconds a record, leaving its output in the scratch folder."""
    count = setting.count(shape)
    source = setting.input(shape, count)
    runs: dict[str, list[float]] = {name: [] for name in queries}
    sql = setting.scratch / "query.sql"
    for _ in range(setting.repeats):
        for name, text in queries.items():
            sql.write_text(text)
            output(setting, name).unlink(missing_ok=True)
            runs[name].append(measure.timed(setting.transform(source, output(setting, name), sql)).cpu)
    return {name: statistics.median(cpu) / count * 1e9 for name, cpu in runs.items()}


def output(setting: Setting, name: str) -> Path:
    return setting.scratch / f"{name}.ndjson.gz"


def bare_hmac(setting: Setting) -> float:
    with setting.input("narrow", setting.records).open() as lines:
        addresses = "\n".join(json.loads(line)["ClientIP"] for line in lines)
    program = build_go("hmac")
    return statistics.median(
        float(subprocess.check_output(program, input=addresses, text=True)) for _ in range(setting.repeats)
    )


def row(case: str, cost: float, base_name: str, base: float) -> list[str]:
    return [case, f"{cost:,.0f}", base_name, f"{base:,.0f}", report.ratio(cost, base)]


def functions_alone(setting: Setting) -> list[list[str]]:
    def calling(call: str) -> str:
        return "SELECT RayID FROM http_requests WHERE " + " OR ".join([f"{call} IS NULL"] * CALLS)

    calls = {"none": "ClientIP", "regex": REGEX, "mask": MASK, "pseudonym": PSEUDONYM}
    total = race(setting, "narrow", {name: calling(call) for name, call in calls.items()})
    each = {name: (cost - total["none"]) / CALLS for name, cost in total.items()}
    return [
        row("mask_ip, one call", each["mask"], "the reference regex", each["regex"]),
        row("pseudonym, one call", each["pseudonym"], "bare HMAC-SHA256 in Go", bare_hmac(setting)),
    ]


def check_clean(plain: Path, scrubbed: Path) -> None:
    """A random id is now and then a valid card number, so a few records may change."""
    changed = [a != b for a, b in zip(compare.lines(plain), compare.lines(scrubbed), strict=True)]
    if sum(changed) > len(changed) / 1000:
        raise compare.DisagreementError(f"scrub changed {sum(changed):,} of {len(changed):,} clean records")


def whole_queries(setting: Setting) -> list[list[str]]:
    reference = REFERENCE_SQL.read_text()
    if REGEX not in reference:
        raise RuntimeError(f"{REFERENCE_SQL} no longer has the pattern that mask_ip replaces")
    cost = race(setting, "narrow", {"regex": reference, "mask": reference.replace(REGEX, MASK)})
    rows = [row("Reference query with mask_ip", cost["mask"], "with its regex", cost["regex"])]

    for shape, url in {"narrow": "ClientRequestPath", "wide": "ClientRequestURI"}.items():
        fields = f"{{0}}({url}) AS url, {{0}}(ClientRequestUserAgent) AS agent,"
        queries = {
            name: reference.replace("SELECT", "SELECT " + fields.format(function), 1)
            for name, function in {"plain": "", "scrubbed": "scrub"}.items()
        }
        cost = race(setting, shape, queries)
        check_clean(output(setting, "plain"), output(setting, "scrubbed"))
        rows.append(
            row(f"scrub of {url} and user agent, {shape}", cost["scrubbed"], "copying them", cost["plain"])
        )
    return rows


def run(setting: Setting) -> None:
    os.environ["DELIVER_KEY_BENCH"] = "not a secret"
    report.progress("redaction")
    report.table(
        "Redaction",
        f"CPU ns a record, both processes, as medians of {setting.repeats} interleaved runs from file to "
        f"gzip file. One call is what {CALLS} calls a record add to a query, divided by {CALLS}.",
        ["Case", "CPU ns", "Against", "CPU ns", "Ratio"],
        functions_alone(setting) + whole_queries(setting),
    )
