"""deliver transform on a file of one record, from start to exit."""

import measure
import report
from setting import Setting


def run(setting: Setting) -> None:
    report.progress("startup")
    command = setting.transform(setting.input("narrow", 1), setting.scratch / "out.ndjson")
    runs = [measure.timed(command) for _ in range(10 * setting.repeats)]
    typical = measure.median(runs)
    seconds = (typical.wall, max(run.wall for run in runs), typical.cpu)
    report.table(
        "Start-up",
        f"The reference query on one record, engine included, over {len(runs)} runs.",
        ["Median wall ms", "Slowest wall ms", "Median CPU ms"],
        [[f"{s * 1000:.1f}" for s in seconds]],
    )
