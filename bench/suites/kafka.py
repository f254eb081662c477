"""The CPU time of a job that reads from Kafka, against one that reads the log on disk."""

import secrets
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import measure
import report
import servers
from setting import FIELDS, ROOT, Setting, build_go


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


def measure_once(setting: Setting, load: servers.Load, server: servers.Server, count: int) -> list[float]:
    """Returns the CPU time of a push with a job that keeps up, and of another job that reads it later."""
    settings = {
        "destination_conf": f"file://{setting.scratch}/out",
        "transformer_id": server.add_transformer(),
    }
    late, prompt = server.add_paused_job(**settings), server.add_paused_job(**settings)
    times = []
    for job in (prompt, late):
        before = measure.family_cpu(server.pid)
        server.call("PUT", job, {"enabled": True})
        if job == prompt:
            load.order("push", server)
        server.await_delivery(job, count, poll_seconds=0.25)
        times.append(measure.family_cpu(server.pid) - before)
        server.call("DELETE", job)
    return times


def run(setting: Setting) -> None:
    table = []
    with (
        cluster(setting) as env,
        servers.deliver(setting) as local,
        servers.deliver(setting, env, "--kafka-cache", "16MiB") as kafka,
    ):
        for shape in FIELDS:
            count = setting.count(shape)
            runs = []
            with servers.load(build_go("load"), setting.input(shape, count)) as load:
                for _ in range(setting.repeats):
                    report.progress(f"kafka: {shape}")
                    runs.append([measure_once(setting, load, server, count) for server in (local, kafka)])
            for i, work in enumerate(["Intake and a job", "A job that is behind"]):
                on_disk, in_kafka = (statistics.median(run[side][i] for run in runs) for side in (0, 1))
                table.append(
                    [shape, work, f"{on_disk:.2f}", f"{in_kafka:.2f}", report.ratio(in_kafka, on_disk)]
                )
    report.table(
        "Kafka",
        f"The reference query over {setting.count('narrow'):,} narrow or {setting.count('wide'):,} wide "
        f"records, to gzip files; medians of {setting.repeats} interleaved runs. CPU time is that of one "
        "server and its engine, without the broker's or the database's. The topic has 12 partitions, and "
        "the server's cache is 16 MiB, so a job that is behind fetches its records again.",
        ["Records", "Work", "Log on disk, CPU s", "Kafka, CPU s", "Ratio"],
        table,
    )
