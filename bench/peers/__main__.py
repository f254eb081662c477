"""Runs one query in one peer.

    python -m peers MODULE QUERY VARIANT SOURCE OUTPUT [WARM_UP RUNS]

With a file to warm up on, it prints what a run costs, leaving out start-up and imports.
"""

import importlib
import json
import os
import resource
import sys
import time

from peers import Transform


def print_cost(transform: Transform, source: str, output: str, warm_up: str, runs: str) -> None:
    import measure  # here, so that a whole command does not pay for it

    resident = measure.status_bytes(os.getpid(), "VmRSS")
    # Both libraries put off some imports and set-up until they are used.
    transform(warm_up, output)
    timings = []
    for _ in range(int(runs)):
        os.remove(output)
        cpu, wall = measure.rusage_cpu(resource.RUSAGE_SELF), time.perf_counter()
        transform(source, output)
        cpu, wall = measure.rusage_cpu(resource.RUSAGE_SELF) - cpu, time.perf_counter() - wall
        timings.append(measure.Timing(cpu, wall))
    memory = measure.status_bytes(os.getpid(), "VmHWM") - resident
    print(json.dumps(vars(measure.median(timings)) | {"memory": memory}))


def main(module: str, query: str, variant: str, source: str, output: str, *timing: str) -> None:
    transform: Transform = importlib.import_module(module).prepare(query, variant)
    if timing:
        print_cost(transform, source, output, *timing)
    else:
        transform(source, output)


main(*sys.argv[1:])
