"""The reference query from file to file, on the same records as JSON and as Cap'n Proto."""

import subprocess

import compare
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
    for _ in range(setting.repeats):
        report.progress(f"capnp: {shape}, {compression}")
        for runs, source, output in zip(timings, sources, outputs, strict=True):
            output.unlink(missing_ok=True)
            runs.append(measure.timed(setting.transform(source, output)))
    compare.same_in_order(outputs[0], outputs[1], "Cap'n Proto")

    json, capnp = (measure.median(runs) for runs in timings)
    sizes = [f"{source.stat().st_size / count:,.0f}" for source in sources]
    for source in sources:
        source.unlink()
    speeds = report.ratio(json.cpu, capnp.cpu), report.ratio(json.wall, capnp.wall)
    return [shape, compression, *sizes, f"{json.cpu:.2f}", f"{capnp.cpu:.2f}", *speeds]


def run(setting: Setting) -> None:
    report.table(
        "Cap'n Proto",
        f"deliver transform runs the reference query on {setting.count('wide'):,} records; medians of "
        f"{setting.repeats} interleaved runs. CPU time includes the engine's. The outputs agree.",
        [
            "Records",
            "Compression",
            *(f"Bytes a record, {form}" for form in FORMS),
            *(f"CPU s, {form}" for form in FORMS),
            "Times as fast, CPU",
            "Times as fast, wall",
        ],
        [race(setting, shape, compression) for shape in SHAPES for compression in COMPRESSIONS],
    )
