"""Starts and stops the processes of the service benchmarks, all on loopback."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compare import DisagreementError
from setting import REFERENCE_SQL, Setting

ACCOUNT = "accounts/bench"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Server:
    pid: int
    url: str
    token: str

    @property
    def ingest_url(self) -> str:
        return f"{self.url}/ingest/http_requests"

    def call(self, method: str, path: str, body: dict[str, object] | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        url = f"{self.url}/client/v4/{path}"
        data = None if body is None else json.dumps(body).encode()
        try:
            with DIRECT.open(urllib.request.Request(url, data, headers, method=method)) as reply:
                return json.load(reply)["result"]
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{method} {path}: {error.read().decode()}") from error

    def await_delivery(self, job: str, count: int, poll_seconds: float) -> None:
        """Waits until a job has read count records, and checks that it held and lost none."""
        deadline = time.monotonic() + 120
        while (ledger := self.call("GET", f"{job}/ledger"))["read"] < count and time.monotonic() < deadline:
            time.sleep(poll_seconds)
        if ledger["delivered"] + ledger["filtered"] != count:
            raise DisagreementError(f"{job} was to deliver {count} records: {ledger}")

    def add_transformer(self, sql: str | None = None) -> int:
        body: dict[str, object] = {"name": secrets.token_hex(8), "code": sql or REFERENCE_SQL.read_text()}
        return int(self.call("POST", f"{ACCOUNT}/logpush/transformers", body)["id"])

    def add_job(self, scope: str, transformer: int, destination: str, interval: int) -> str:
        """Returns the job's path."""
        body = {
            "dataset": "http_requests",
            "enabled": True,
            "transformer_id": transformer,
            "destination_conf": destination,
            "max_upload_interval_seconds": interval,
        }
        return f"{scope}/logpush/jobs/{self.call('POST', f'{scope}/logpush/jobs', body)['id']}"

    def add_paused_job(self, **settings: object) -> str:
        """Returns the path of a job that will deliver, once it is enabled, what is pushed from now on."""
        body = {"dataset": "http_requests", "enabled": True, "max_upload_interval_seconds": 1, **settings}
        job = f"{ACCOUNT}/logpush/jobs/{self.call('POST', f'{ACCOUNT}/logpush/jobs', body)['id']}"
        self.call("PUT", job, {"enabled": False})
        return job


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def answers(url: str) -> bool:
    try:
        DIRECT.open(url, timeout=1).close()
    except OSError:
        return False
    return True


@contextmanager
def running(command: list[str], env: dict[str, str], ready_url: str) -> Iterator[int]:
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 30
            while not answers(ready_url):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not become ready")
                time.sleep(0.05)
            yield process.pid
        except Exception as error:
            log.seek(0)
            error.add_note(f"The end of the server's log:\n{log.read()[-4000:].decode(errors='replace')}")
            raise
        finally:
            process.kill()  # its data is thrown away, so there is nothing to drain


@contextmanager
def deliver(setting: Setting, env: dict[str, str] | None = None, *flags: str) -> Iterator[Server]:
    address, token = free_address(), secrets.token_hex(24)
    with tempfile.TemporaryDirectory(dir=setting.scratch) as data:
        command = [str(setting.deliver), "serve", "--data", data, "--listen", address]
        command += ["--file-root", str(setting.scratch), *flags]
        with running(command, {"DELIVER_TOKEN": token} | (env or {}), f"http://{address}/readyz") as pid:
            yield Server(pid, f"http://{address}", token)


class Load:
    """The load generator and sink of bench/load, which takes one order a line and answers each."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._orders, self._answers = process.stdin, process.stdout
        self.sink_url = self._answers.readline().strip()

    def order(self, action: str, server: Server, **details: object) -> Any:
        order = {"action": action, "url": server.ingest_url, "token": server.token, **details}
        print(json.dumps(order), file=self._orders, flush=True)
        answer = json.loads(self._answers.readline())
        if "error" in answer:
            raise DisagreementError(answer["error"])
        return answer


@contextmanager
def load(program: Path, source: Path, received: Path | None = None) -> Iterator[Load]:
    command = [str(program), "-input", str(source), "-received", str(received or "")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Load(process)
        finally:
            process.kill()
