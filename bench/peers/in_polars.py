"""The queries in Polars, some in several ways, since the best depends on the case."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl
from polars import col

import peers
from peers import INTERNAL_HOSTS, LAST_OCTETS, Schema, Transform, Type

TYPES = {"text": pl.String(), "int": pl.Int64(), "float": pl.Float64(), "bool": pl.Boolean()}


@dataclass(frozen=True)
class Query:
    steps: Callable[[pl.LazyFrame], pl.LazyFrame]
    schema: Schema | None  # without one, each line is the column line, and is written as it is
    batch_size: int = 1024


def part(name: str, separator: str, index: int) -> pl.Expr:
    return col(name).str.split_exact(separator, index).struct[index]


def key(name: str, inner: str) -> pl.Expr:
    return col(name).struct[inner]


def reference(logs: pl.LazyFrame) -> pl.LazyFrame:
    host, path, status = col("ClientRequestHost"), col("ClientRequestPath"), col("EdgeResponseStatus")
    return logs.filter(
        ~host.is_in(INTERNAL_HOSTS), ~path.str.starts_with("/healthz"), ~path.str.starts_with("/metrics")
    ).select(
        # Having the reader parse the time makes the whole query several times slower.
        unix_ts=col("EdgeStartTimestamp").str.to_datetime("%Y-%m-%dT%H:%M:%SZ").dt.epoch("s"),
        redacted_ip=col("ClientIP").str.replace(LAST_OCTETS, ".XXX.XXX"),
        method=col("ClientRequestMethod").str.to_uppercase(),
        status=status,
        ray_id="RayID",
        provider=pl.lit("cloudflare"),
        request=pl.struct(host=host, path=path),
        is_server_error=status >= 500,
    )


def firewall(logs: pl.LazyFrame) -> pl.LazyFrame:
    return logs.filter(col("Action") != "allow").select(
        time="Datetime",
        ray_id="RayID",
        action="Action",
        rule=pl.concat_str("Source", "RuleID", separator=":"),
        client=pl.struct(ip="ClientIP", country=col("ClientCountry").str.to_uppercase(), asn="ClientASN"),
        url=pl.concat_str("ClientRequestScheme", pl.lit("://"), "ClientRequestHost", "ClientRequestPath"),
        is_browser=col("ClientRequestUserAgent").str.starts_with("Mozilla/"),
    )


def dns(logs: pl.LazyFrame) -> pl.LazyFrame:
    return logs.filter(~col("ResponseCached")).select(
        time="Timestamp",
        name=col("QueryName").str.to_lowercase(),
        label=part("QueryName", ".", 0),
        type=col("QueryType").replace_strict({1: "A", 28: "AAAA", 33: "SRV"}, default="other"),
        failed=col("ResponseCode") != 0,
        source="SourceIP",
        colo="ColoCode",
    )


def gateway(logs: pl.LazyFrame) -> pl.LazyFrame:
    return logs.filter(~col("HTTPHost").str.starts_with("internal.")).select(
        time="Datetime",
        organization=part("Email", "@", 1),
        device="DeviceID",
        method="HTTPMethod",
        url=part("URL", "?", 0),
        status_class=col("HTTPStatusCode") // 100,
        action="Action",
        policy="PolicyName",
        categories="CategoryNames",
    )


def replace(logs: pl.LazyFrame) -> pl.LazyFrame:
    return logs.with_columns(
        ClientIP=col("ClientIP").str.replace(LAST_OCTETS, ".XXX.XXX"),
        ClientRequestURI=part("ClientRequestURI", "?", 0),
    )


def one_percent(logs: pl.LazyFrame) -> pl.LazyFrame:
    return logs.filter(col("BotScore") == 1)


def one_percent_of_lines(logs: pl.LazyFrame) -> pl.LazyFrame:
    return logs.filter(col("line").str.json_path_match("$.BotScore").cast(pl.Int64) == 1)


def json_access(logs: pl.LazyFrame) -> pl.LazyFrame:
    return logs.filter(~key("ResponseHeaders", "content-type").str.starts_with("image/")).select(
        ray_id="RayID",
        request_id=key("RequestHeaders", "x-request-id"),
        language=key("RequestHeaders", "accept-language"),
        etag=key("ResponseHeaders", "etag"),
        has_session=key("Cookies", "session").is_not_null(),
    )


def unnest(logs: pl.LazyFrame) -> pl.LazyFrame:
    named = logs.select(ray_id="RayID", ip="ClientIP", host="ClientRequestHost", detection="BotDetectionIDs")
    return named.explode("detection", empty_as_null=False, keep_nulls=False)


def cloudtrail(logs: pl.LazyFrame) -> pl.LazyFrame:
    name, error = col("eventName"), col("errorCode")
    failed_login = key("responseElements", "ConsoleLogin") == "Failure"
    return logs.filter(
        col("readOnly").ne_missing(True)
        | error.is_not_null()
        | name.str.starts_with("AssumeRole")
        | name.is_in(peers.SECRET_READS)
        | name.str.starts_with("GetParameter")
    ).select(
        time="eventTime",
        id="eventID",
        account="recipientAccountId",
        region="awsRegion",
        action=pl.concat_str(part("eventSource", ".", 0), name, separator=":"),
        actor=pl.coalesce(key("userIdentity", "arn"), key("userIdentity", "invokedBy")),
        actor_type=key("userIdentity", "type"),
        source="sourceIPAddress",
        user_agent="userAgent",
        target="requestParameters",
        error=pl.coalesce(error, pl.when(failed_login).then(pl.lit("ConsoleLoginFailure"))),
    )


def wrapped_cloudtrail(logs: pl.LazyFrame) -> pl.LazyFrame:
    return cloudtrail(logs.explode("Records").unnest("Records"))


QUERIES: dict[str, dict[str, Query]] = {
    "reference": {"text time": Query(reference, peers.REFERENCE)},
    "firewall": {"columns": Query(firewall, peers.FIREWALL)},
    "dns": {"columns": Query(dns, peers.DNS)},
    "gateway": {"columns": Query(gateway, peers.GATEWAY)},
    "replace": {"structs": Query(replace, peers.WIDE)},
    "one-percent": {
        "columns": Query(one_percent, peers.WIDE),
        "whole lines": Query(one_percent_of_lines, None),
    },
    "json-access": {"structs": Query(json_access, peers.JSON_ACCESS)},
    "unnest": {"columns": Query(unnest, peers.UNNEST)},
    "cloudtrail": {"structs": Query(cloudtrail, peers.CLOUDTRAIL)},
    "cloudtrail-wrapped": {"structs": Query(wrapped_cloudtrail, peers.WRAPPED_CLOUDTRAIL)},
}
QUERIES["reference"]["text time, large batches"] = Query(reference, peers.REFERENCE, 16384)


def data_type(kind: Type) -> pl.DataType:
    if isinstance(kind, str):
        return TYPES[kind]
    if isinstance(kind, list):
        return pl.List(data_type(kind[0]))
    return pl.Struct({name: data_type(inner) for name, inner in kind.items()})


def prepare(query: str, variant: str) -> Transform:
    chosen = QUERIES[query][variant]
    schema = {name: data_type(kind) for name, kind in (chosen.schema or {}).items()}

    def transform(source: str, output: str) -> None:
        if not schema:
            chosen.steps(pl.scan_lines(source)).sink_csv(output, include_header=False, quote_style="never")
            return
        result = chosen.steps(pl.scan_ndjson(source, schema=schema, batch_size=chosen.batch_size))
        if output.endswith(".gz"):
            result.sink_ndjson(output, maintain_order=True, compression="gzip", compression_level=1)
        else:
            result.sink_ndjson(output, maintain_order=True)

    return transform
