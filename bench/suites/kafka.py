"""The CPU time of a job that reads from Kafka, against one that reads the log on disk."""

import os
import secrets
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import compare
import delivered
import measure
import report
import servers
from setting import FIELDS, ROOT, Setting, build_go

TOPIC = "edge-logs"
SMALL_CACHE = ("--kafka-cache", "16MiB")
WORK = ("Taking in and a job", "A job that is behind")


@contextmanager
def cluster(setting: Setting) -> Iterator[dict[str, str]]:
    """Starts a real Kafka and PostgreSQL, and gives the environment of a server that uses them."""
    until_told = 'echo "$DELIVER_TEST_KAFKA" "$DELIVER_TEST_POSTGRES"; exec cat'
    command = [str(ROOT / "scripts/test-integration"), "--cluster", "sh", "-c", until_told]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        broker, database = process.stdout.readline().split()
        yield {
            "DELIVER_KAFKA": f"kafka://{broker}",
            "DELIVER_DATABASE": database,
            "DELIVER_BUCKET": str(setting.scratch / "bucket"),
            "DELIVER_STORE_KEY": secrets.token_hex(32),
        }


def measure_job(
    setting: Setting, server: servers.Server, job: str, count: int, feed: Callable[[], object]
) -> float:
    """Returns the CPU time from enabling a job until it has delivered what it had and what feed sends."""
    before = measure.family_cpu(server.pid)
    server.call("PUT", job, {"enabled": True})
    feed()
    server.await_delivery(job, count, poll_seconds=0.25)
    cpu = measure.family_cpu(server.pid) - before
    server.call("DELETE", job)
    out, received = setting.scratch / "out", setting.scratch / "received.gz"
    received.write_bytes(b"".join(delivered.files(out)))
    shutil.rmtree(out)
    compare.same_in_any_order(setting.scratch / "expected.ndjson", received, job)
    return cpu


def add_job(setting: Setting, server: servers.Server) -> str:
    folder = f"file://{setting.scratch}/out"
    return server.add_paused_job(destination_conf=folder, transformer_id=server.add_transformer())


def race(
    setting: Setting, feeds: dict[servers.Server, Callable[[], object]], count: int
) -> list[list[float]]:
    """Returns each server's median CPU time, for each kind of WORK."""
    turns = range(setting.repeats)
    prompt = [
        [
            measure_job(setting, server, add_job(setting, server), count, feed)
            for server, feed in feeds.items()
        ]
        for _ in turns
    ]
    waiting = [{server: add_job(setting, server) for server in feeds} for _ in turns]
    for feed in feeds.values():
        feed()
    late = [
        [measure_job(setting, server, job, count, lambda: None) for server, job in jobs.items()]
        for jobs in waiting
    ]
    return [[statistics.median(side) for side in zip(*runs, strict=True)] for runs in (prompt, late)]


def run(setting: Setting) -> None:
    table = []
    with ExitStack() as stack:
        enter = stack.enter_context
        # A store knows one topic for a dataset, so the other topic has a cluster of its own.
        env, other_env = enter(cluster(setting)), enter(cluster(setting))
        topic = {"broker": other_env["DELIVER_KAFKA"].removeprefix("kafka://"), "topic": TOPIC}
        local, kafka = enter(servers.deliver(setting)), enter(servers.deliver(setting, env, *SMALL_CACHE))
        with servers.load(build_go("load"), Path(os.devnull)) as load:
            load.order("produce", local, **topic)
        flags = (*SMALL_CACHE, "--kafka-topic", f"http_requests={TOPIC}")
        foreign = enter(servers.deliver(setting, other_env, *flags))
        for shape in FIELDS:
            report.progress(f"kafka: {shape}")
            count = setting.count(shape)
            source = setting.input(shape, count)
            measure.timed(setting.transform(source, setting.scratch / "expected.ndjson"))
            with servers.load(build_go("load"), source) as load:
                feeds: dict[servers.Server, Callable[[], object]] = {
                    local: partial(load.order, "push", local),
                    kafka: partial(load.order, "push", kafka),
                    foreign: partial(load.order, "produce", foreign, **topic),
                }
                for work, (on_disk, *others) in zip(WORK, race(setting, feeds, count), strict=True):
                    cells = (cell for cpu in others for cell in (f"{cpu:.2f}", report.ratio(cpu, on_disk)))
                    table.append([shape, work, f"{on_disk:.2f}", *cells])
    report.table(
        "Kafka",
        f"The reference query over {setting.count('narrow'):,} narrow or {setting.count('wide'):,} wide "
        f"records, to gzip files; medians of {setting.repeats} interleaved runs. CPU time is that of one "
        "server and its engine, without the broker's or the database's. The topic has 12 partitions, and "
        "the server's cache is 16 MiB, so a job that is behind fetches its records again. Others' topic "
        "has one record a message, in Snappy batches. All outputs agree with deliver transform's.",
        ["Records", "Work", "Log on disk, CPU s", "Kafka, CPU s", "Ratio", "Others' topic, CPU s", "Ratio"],
        table,
    )
