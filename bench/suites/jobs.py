"""Many zone jobs of Pareto-distributed volume, while the largest is backlogged."""

import subprocess

import measure
import report
import servers
from setting import REFERENCE_SQL, Setting, build_go


def run(setting: Setting) -> None:
    # Only records that pass the query, so that the sink knows how many to expect.
    sql, source = setting.scratch / "passing.sql", setting.scratch / "passing.ndjson"
    sql.write_text("SELECT * FROM " + REFERENCE_SQL.read_text().rpartition("\nFROM ")[2])
    subprocess.run(
        setting.transform(setting.input("narrow", 50_000), source, sql), check=True, capture_output=True
    )

    with servers.load(build_go("load"), source) as load, servers.deliver(setting) as server:
        report.progress(f"jobs: creating {setting.jobs:,}")
        transformer = server.add_transformer()
        largest = server.add_job("zones/zone0", transformer, f"{load.sink_url}/largest", setting.interval)
        for zone in range(1, setting.jobs):
            server.add_job(
                f"zones/zone{zone}", transformer, f"{load.sink_url}/small/{zone}", setting.interval
            )

        report.progress("jobs: building the backlog")
        server.call("PUT", largest, {"enabled": False})
        load.order("backlog", server, backlog=setting.records)
        server.call("PUT", largest, {"enabled": True})

        report.progress(f"jobs: {setting.seconds} s of traffic")
        result = load.order(
            "zones", server, backlog=setting.records, zones=setting.jobs, seconds=setting.seconds
        )
        memory = sum(measure.family_peaks(server.pid).values())

    report.table(
        f"{setting.jobs:,} jobs",
        f"One job a zone, each with the reference query and an interval of {setting.interval} s. For "
        f"{setting.seconds} s the small zones share 10,000 records a second by a Pareto law (shape 1.16), "
        f"while the largest starts {setting.records:,} records behind and is topped up as it delivers. "
        "Delay runs from when a request is due to be sent until its record reaches the sink. "
        "The sink got as many small jobs' records as were sent.",
        ["Measure", "Result"],
        [
            ["Peak memory, all processes", f"{report.mebibytes(memory)} MiB"],
            [
                "Small jobs with traffic; their records",
                f"{result['active_zones']:,}; {result['small_records']:,}",
            ],
            [
                "Their delay: p50, p99, most",
                ", ".join(f"{result[key]:.2f} s" for key in ("p50", "p99", "max")),
            ],
            ["p99 beyond the interval", f"{result['p99'] - setting.interval:+.2f} s"],
            ["The largest job's records a second", f"{result['largest_records'] / setting.seconds:,.0f}"],
            ["Its smallest backlog, in records", f"{result['least_backlog']:,}"],
        ],
    )
