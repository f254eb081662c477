"""The reference query from file to file, on the same records as JSON and as Cap'n Proto."""

import statistics
import subprocess

import compare
import gobench
import measure
import report
from setting import FIELDS, Setting

FORMS = {"JSON": [], "Cap'n Proto": ["--capnp"]}
# Without --fields, a record has every field of the dataset.
SHAPES = {"wide": ["--fields", ",".join(FIELDS["wide"])], "every field": []}
COMPRESSIONS = {"none": "", "zstd": ".zst", "gzip": ".gz"}


def race(setting: Setting, shape: str, compression: str) -> list[str]:
    count = setting.count("wide")
    sources = [setting.scratch / f"input{i}{COMPRESSIONS[compression]}" for i in range(len(FORMS))]
    outputs = [setting.scratch / f"output{i}.ndjson" for i in range(len(FORMS))]
    for flags, source in zip(FORMS.values(), sources, strict=True):
        generate = [setting.deliver, "generate", "http_requests", "-n", str(count), "-o", source]
        subprocess.run([*map(str, generate), *SHAPES[shape], *flags], check=True)

    timings: list[list[measure.Timing]] = [[] for _ in FORMS]
    inputs: list[list[float]] = [[] for _ in FORMS]
    for _ in range(setting.repeats):
        report.progress(f"capnp: {shape}, {compression}")
        for runs, reads, source, output in zip(timings, inputs, sources, outputs, strict=True):
            output.unlink(missing_ok=True)
            runs.append(measure.timed(setting.transform(source, output)))
            reads.append(gobench.seconds(setting, "Input", source, "0.3s"))
    compare.same_in_order(outputs[0], outputs[1], "Cap'n Proto")

    json, capnp = (measure.median(runs) for runs in timings)
    sizes = [f"{source.stat().st_size / count:,.0f}" for source in sources]
    for source in sources:
        source.unlink()
    json_input, capnp_input = (statistics.median(reads) for reads in inputs)
    return [
        shape,
        compression,
        " / ".join(sizes),
        f"{json_input * 1e3:,.0f} / {capnp_input * 1e3:,.0f}",
        report.ratio(json_input, capnp_input),
        f"{json.cpu * 1e3:,.0f} / {capnp.cpu * 1e3:,.0f}",
        report.ratio(json.cpu, capnp.cpu),
        report.ratio(json.wall, capnp.wall),
    ]


def run(setting: Setting) -> None:
    report.table(
        "Cap'n Proto",
        f"The reference query on {setting.count('wide'):,} records, as JSON / as Cap'n Proto; medians of "
        f"{setting.repeats} interleaved runs. The input is one thread reading the file, decompressing it, "
        "validating each record and making the query's Arrow columns. The whole run is deliver transform "
        "from start to exit, engine included. The outputs agree.",
        [
            "Records",
            "Compression",
            "Bytes a record",
            "Input, ms",
            "Times as fast",
            "Whole run, CPU ms",
            "Times as fast, CPU",
            "Times as fast, wall",
        ],
        [race(setting, shape, compression) for shape in SHAPES for compression in COMPRESSIONS],
    )
