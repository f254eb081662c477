"""A destination on loopback that answers as any of the services would."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Sink(ThreadingHTTPServer):
    """Takes latency seconds over a request, and answers 429 to those beyond limit at once."""

    request_queue_size = 128

    def __init__(self, latency: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.latency, self.limit = latency, 1000
        self.busy = self.accepted = self.throttled = self.bytes = 0
        self.kept: list[bytes] | None = None  # the bodies, if they are wanted
        self._lock = threading.Lock()

    def take(self, size: int) -> bool:
        with self._lock:
            if self.busy >= self.limit:
                self.throttled += 1
                return False
            self.busy += 1
        time.sleep(self.latency)
        with self._lock:
            self.busy -= 1
            self.accepted += 1
            self.bytes += size
        return True

    def handle_error(self, request: object, client_address: object) -> None:
        """A server that is killed breaks its connections, which is no news."""


class Handler(BaseHTTPRequestHandler):
    server: Sink
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body, reply = self.rfile.read(int(self.headers["Content-Length"])), b""
        if self.server.kept is not None:
            self.server.kept.append(body)
        if "X-Amz-Target" in self.headers:
            reply = json.dumps({"Records": [{}] * body.count(b'"PartitionKey"')}).encode()
        elif "/_bulk" in self.path:
            reply = b'{"errors":false}'
        self.send_response_only(200 if self.server.take(len(body)) else 429)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


@contextmanager
def sink(latency: float = 0) -> Iterator[Sink]:
    with Sink(latency) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
