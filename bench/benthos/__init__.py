"""Benthos as a contender in the service suite: each request is one batch, and there is no disk."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import servers
from setting import Setting, build_go

PACK = [{"archive": {"format": "lines"}}, {"compress": {"algorithm": "gzip", "level": 1}}]


def mappings(*names: str) -> list[str]:
    return [part for name in names for part in (Path(__file__).parent / name).read_text().split("\n\n")]


def config(address: str, sink_url: str, jobs: Sequence[str], plain: bool, gather: int) -> dict[str, object]:
    """With gather, each request is one record, and so many of them share an upload."""
    steps: list[object] = [] if plain else [{"decompress": {"algorithm": "gzip"}}]
    client = {"url": sink_url, "verb": "POST", "timeout": "60s", "headers": {"Content-Encoding": "gzip"}}
    output: dict[str, object] = {"http_client": client}
    if gather:
        steps += [{"mapping": mapping} for mapping in jobs]
        batching = {"count": gather, "period": "20ms", "processors": PACK}
        output = {"broker": {"outputs": [output], "batching": batching}}
    elif len(jobs) == 1:
        steps += [{"unarchive": {"format": "lines"}}, {"mapping": jobs[0]}, *PACK]
    else:
        # Looking at a record before the fan-out lets all jobs share one parse of it.
        steps += [{"unarchive": {"format": "lines"}}, {"mapping": "meta kind = this.type()"}]
        branches = [output | {"processors": [{"mapping": mapping}, *PACK]} for mapping in jobs]
        output = {"broker": {"pattern": "fan_out", "outputs": branches}}
    return {
        "http": {"address": address},
        "logger": {"level": "WARN"},
        "metrics": {"none": {}},
        "input": {"http_server": {"path": "/ingest/http_requests", "timeout": "60s"}},
        "pipeline": {"threads": -1, "processors": steps},
        "output": output,
    }


@contextmanager
def server(
    setting: Setting, sink_url: str, jobs: Sequence[str], plain: bool, gather: int
) -> Iterator[servers.Server]:
    address, file = servers.free_address(), setting.scratch / "benthos.yaml"
    file.write_text(json.dumps(config(address, sink_url, jobs, plain, gather)))
    command = [str(build_go("benthos")), "run", str(file)]
    with servers.running(command, {}, f"http://{address}/ready") as pid:
        yield servers.Server(pid, f"http://{address}", "")
