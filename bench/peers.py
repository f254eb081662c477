"""The reference query in DuckDB and Polars, each in several ways, since the best depends on the case.

Run as a program, it does one transform and prints what that cost, leaving out start-up and imports.
"""

import json
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

from measure import rusage_cpu, status_bytes

Transform = Callable[[str, str], None]

# Only the columns that the query reads.
TEXT_COLUMNS = ["ClientIP", "ClientRequestHost", "ClientRequestMethod", "ClientRequestPath", "RayID"]
INTERNAL_HOSTS = ("internal.example.com", "health.example.com")
LAST_OCTETS = r"\.\d+\.\d+$"


def duckdb_transform(time_type: str) -> Transform:
    import duckdb

    connection = duckdb.connect(config={"preserve_insertion_order": True})
    connection.execute("SELECT json('1')")  # loads the extension
    columns = dict.fromkeys(TEXT_COLUMNS, "VARCHAR")
    columns |= {"EdgeResponseStatus": "BIGINT", "EdgeStartTimestamp": time_type}

    def transform(source: str, output: str) -> None:
        # DuckDB has no setting for the gzip level.
        compression = "gzip" if output.endswith(".gz") else "uncompressed"
        connection.execute(
            f"""
            COPY (
                SELECT
                    epoch_ms(EdgeStartTimestamp::TIMESTAMP) // 1000 AS unix_ts,
                    regexp_replace(ClientIP, '{LAST_OCTETS}', '.XXX.XXX') AS redacted_ip,
                    upper(ClientRequestMethod) AS method,
                    EdgeResponseStatus AS status,
                    RayID AS ray_id,
                    'cloudflare' AS provider,
                    struct_pack(host := ClientRequestHost, path := ClientRequestPath) AS request,
                    EdgeResponseStatus >= 500 AS is_server_error
                FROM read_ndjson($source, columns = {columns})
                WHERE ClientRequestHost NOT IN {INTERNAL_HOSTS}
                    AND ClientRequestPath NOT LIKE '/healthz%'
                    AND ClientRequestPath NOT LIKE '/metrics%'
            ) TO $output (FORMAT json, COMPRESSION {compression})
            """,
            {"source": source, "output": output},
        )

    return transform


def polars_transform(typed_time: bool, batch_size: int) -> Transform:
    import polars as pl

    schema: dict[str, pl.DataType] = dict.fromkeys(TEXT_COLUMNS, pl.String())
    schema["EdgeResponseStatus"] = pl.Int64()
    schema["EdgeStartTimestamp"] = pl.Datetime("us") if typed_time else pl.String()

    def transform(source: str, output: str) -> None:
        host, path = pl.col("ClientRequestHost"), pl.col("ClientRequestPath")
        status, start = pl.col("EdgeResponseStatus"), pl.col("EdgeStartTimestamp")
        if not typed_time:
            start = start.str.to_datetime("%Y-%m-%dT%H:%M:%SZ")
        result = (
            pl.scan_ndjson(source, schema=schema, batch_size=batch_size)
            .filter(
                ~host.is_in(INTERNAL_HOSTS),
                ~path.str.starts_with("/healthz"),
                ~path.str.starts_with("/metrics"),
            )
            .select(
                unix_ts=start.dt.epoch("s"),
                redacted_ip=pl.col("ClientIP").str.replace(LAST_OCTETS, ".XXX.XXX"),
                method=pl.col("ClientRequestMethod").str.to_uppercase(),
                status=status,
                ray_id=pl.col("RayID"),
                provider=pl.lit("cloudflare"),
                request=pl.struct(host=host, path=path),
                is_server_error=status >= 500,
            )
        )
        if output.endswith(".gz"):
            result.sink_ndjson(output, maintain_order=True, compression="gzip", compression_level=1)
        else:
            result.sink_ndjson(output, maintain_order=True)

    return transform


PEERS: dict[str, dict[str, Callable[[], Transform]]] = {
    "DuckDB": {
        "typed time": partial(duckdb_transform, "TIMESTAMP"),
        "text time": partial(duckdb_transform, "VARCHAR"),
    },
    "Polars": {
        "typed time": partial(polars_transform, True, 1024),
        "text time": partial(polars_transform, False, 1024),
        "text time, large batches": partial(polars_transform, False, 16384),
    },
}


def main(peer: str, variant: str, source: str, output: str) -> None:
    transform = PEERS[peer][variant]()
    resident = status_bytes(os.getpid(), "VmRSS")
    # One record first, since both libraries put off some imports and set-up until they are used.
    with tempfile.NamedTemporaryFile(suffix=".ndjson") as one, open(source, "rb") as file:
        one.write(file.readline())
        one.flush()
        transform(one.name, output)
    os.remove(output)
    cpu, wall = rusage_cpu(resource.RUSAGE_SELF), time.perf_counter()
    transform(source, output)
    cpu, wall = rusage_cpu(resource.RUSAGE_SELF) - cpu, time.perf_counter() - wall
    print(json.dumps({"cpu": cpu, "wall": wall, "memory": status_bytes(os.getpid(), "VmHWM") - resident}))


if __name__ == "__main__":
    main(*sys.argv[1:])
