"""The CPU time of a job for each format and service, against gzip NDJSON of the same records."""

import shutil
import statistics

import delivered
import measure
import report
import servers
import sinks
from setting import FIELDS, Setting, build_go

BASE = "gzip NDJSON"
# The generated events are old, and max-age=0 keeps them from being held.
DESTINATIONS = {
    BASE: "file://{folder}",
    "zstd NDJSON": "file://{folder}?compression=zstd",
    "Parquet": "file://{folder}?format=parquet",
    "gzip CSV": "file://{folder}",
    "HTTP": "http://{host}",
    "Splunk raw": "splunk://{host}/services/collector/raw?tls=false",
    "Splunk event": "splunk://{host}/services/collector/event?tls=false&sourcetype=cloudflare:json",
    "Sumo Logic": "sumo://{host}/receiver/v1/http/code?tls=false",
    "Datadog": "datadog://{host}?tls=false&max-age=0",
    "New Relic": "newrelic://{host}?tls=false&max-age=0",
    "Kinesis": "kinesis://logs?region=r&endpoint=http://{host}&access-key-id=k&secret-access-key=s",
    "Elasticsearch": "elasticsearch://{host}/logs?tls=false",
    "Loki": "loki://{host}?tls=false",
    "ClickHouse": "clickhouse://{host}/logs?tls=false",
    "OTLP": "otlp://{host}?tls=false",
}


def cpu_to_deliver(server: servers.Server, job: str, count: int) -> float:
    before = measure.family_cpu(server.pid)
    server.call("PUT", job, {"enabled": True})
    server.await_delivery(job, count, poll_seconds=0.1)
    return measure.family_cpu(server.pid) - before


def race(setting: Setting, shape: str) -> dict[str, float]:
    count, out = setting.count(shape), setting.scratch / "out"
    times: dict[str, list[float]] = {name: [] for name in DESTINATIONS}
    with (
        sinks.sink() as sink,
        servers.load(build_go("load"), setting.input(shape, count)) as load,
        servers.deliver(setting) as server,
    ):
        jobs = []
        for name in list(DESTINATIONS) * setting.repeats:
            job = server.add_paused_job(
                destination_conf=DESTINATIONS[name].format(folder=out, host=sink.host),
                output_options={
                    "field_names": FIELDS[shape],
                    "output_type": "csv" if "CSV" in name else "ndjson",
                    "timestamp_format": "rfc3339ns",
                },
            )
            jobs.append((name, job))
        load.order("push", server)
        sent = delivered.ray_ids([setting.input(shape, count).read_bytes()])
        for name, job in jobs:
            report.progress(f"formats: {shape}, {name}")
            sink.kept = None if times[name] else []
            times[name].append(cpu_to_deliver(server, job, count))
            if sink.kept is not None:
                delivered.check(name, [*sink.kept, *delivered.files(out)], sent, FIELDS[shape])
            shutil.rmtree(out, ignore_errors=True)
    return {name: statistics.median(runs) for name, runs in times.items()}


def run(setting: Setting) -> None:
    results = [race(setting, shape) for shape in FIELDS]
    report.table(
        "Formats",
        f"One job at a time reads {setting.count('narrow'):,} narrow or {setting.count('wide'):,} wide "
        f"records from the log and delivers all their fields; medians of {setting.repeats} interleaved runs. "
        "CPU time is that of the server and its engine, without the intake. The first four go to files, and "
        "the others to a sink on loopback. Each destination got every record's ray id, once.",
        ["Format", *(title for shape in FIELDS for title in (f"CPU s, {shape}", f"Against {BASE}"))],
        [
            [
                name,
                *(
                    cell
                    for cpu in results
                    for cell in (f"{cpu[name]:.2f}", report.ratio(cpu[name], cpu[BASE]))
                ),
            ]
            for name in DESTINATIONS
        ],
    )
