"""The queries in DuckDB, some in several ways, since the best depends on the case."""

import re
from dataclasses import dataclass
from importlib.resources import files

import duckdb

import peers
from peers import INTERNAL_HOSTS, LAST_OCTETS, Schema, Transform, Type

TYPES = {
    "text": "VARCHAR",
    "int": "BIGINT",
    "float": "DOUBLE",
    "bool": "BOOLEAN",
    "time": "TIMESTAMP",
    "json": "JSON",
}


@dataclass(frozen=True)
class Query:
    sql: str  # reads the table logs
    schema: Schema | None  # without one, each line is the column json, and is written as it is


REFERENCE = f"""
    SELECT
        epoch_ms(EdgeStartTimestamp::TIMESTAMP) // 1000 AS unix_ts,
        regexp_replace(ClientIP, '{LAST_OCTETS}', '.XXX.XXX') AS redacted_ip,
        upper(ClientRequestMethod) AS method,
        EdgeResponseStatus AS status,
        RayID AS ray_id,
        'cloudflare' AS provider,
        struct_pack(host := ClientRequestHost, path := ClientRequestPath) AS request,
        EdgeResponseStatus >= 500 AS is_server_error
    FROM logs
    WHERE ClientRequestHost NOT IN {INTERNAL_HOSTS}
        AND ClientRequestPath NOT LIKE '/healthz%'
        AND ClientRequestPath NOT LIKE '/metrics%'
"""
FIREWALL = """
    SELECT
        Datetime AS time, RayID AS ray_id, Action AS action, Source || ':' || RuleID AS rule,
        struct_pack(ip := ClientIP, country := upper(ClientCountry), asn := ClientASN) AS client,
        ClientRequestScheme || '://' || ClientRequestHost || ClientRequestPath AS url,
        ClientRequestUserAgent LIKE 'Mozilla/%' AS is_browser
    FROM logs
    WHERE Action <> 'allow'
"""
DNS = """
    SELECT
        "Timestamp" AS time, lower(QueryName) AS name, split_part(QueryName, '.', 1) AS label,
        CASE QueryType WHEN 1 THEN 'A' WHEN 28 THEN 'AAAA' WHEN 33 THEN 'SRV' ELSE 'other' END AS type,
        ResponseCode <> 0 AS failed, SourceIP AS source, ColoCode AS colo
    FROM logs
    WHERE NOT ResponseCached
"""
GATEWAY = """
    SELECT
        Datetime AS time, split_part(Email, '@', 2) AS organization,
        DeviceID AS device, HTTPMethod AS method, split_part(URL, '?', 1) AS url,
        HTTPStatusCode // 100 AS status_class, Action AS action, PolicyName AS policy,
        CategoryNames AS categories
    FROM logs
    WHERE HTTPHost NOT LIKE 'internal.%'
"""
REPLACE = f"""
    SELECT * REPLACE (
        regexp_replace(ClientIP, '{LAST_OCTETS}', '.XXX.XXX') AS ClientIP,
        split_part(ClientRequestURI, '?', 1) AS ClientRequestURI
    )
    FROM logs
"""
ONE_PERCENT = "SELECT * FROM logs WHERE BotScore = 1"
JSON_ACCESS = """
    SELECT
        RayID AS ray_id, RequestHeaders->>'x-request-id' AS request_id,
        RequestHeaders->>'accept-language' AS language, ResponseHeaders->>'etag' AS etag,
        (Cookies->>'session') IS NOT NULL AS has_session
    FROM logs
    WHERE (ResponseHeaders->>'content-type') NOT LIKE 'image/%'
"""
UNNEST = """
    SELECT RayID AS ray_id, ClientIP AS ip, ClientRequestHost AS host, unnest(BotDetectionIDs) AS detection
    FROM logs
"""
CLOUDTRAIL = f"""
    SELECT
        eventTime AS time, eventID AS id, recipientAccountId AS account, awsRegion AS region,
        concat(split_part(eventSource, '.', 1), ':', eventName) AS action,
        coalesce(userIdentity.arn, userIdentity.invokedBy) AS actor, userIdentity.type AS actor_type,
        sourceIPAddress AS source, userAgent AS user_agent, requestParameters AS target,
        coalesce(
            errorCode, CASE WHEN responseElements.ConsoleLogin = 'Failure' THEN 'ConsoleLoginFailure' END
        ) AS error
    FROM logs
    WHERE readOnly IS NOT TRUE OR errorCode IS NOT NULL OR eventName LIKE 'AssumeRole%'
        OR eventName IN {peers.SECRET_READS} OR eventName LIKE 'GetParameter%'
"""
UNWRAPPED = "FROM (SELECT unnest(Records, max_depth := 2) FROM logs)"
HEADERS_AS_JSON = dict.fromkeys(peers.HEADERS, "json")

QUERIES: dict[str, dict[str, Query]] = {
    "reference": {
        "typed time": Query(REFERENCE, peers.REFERENCE | {"EdgeStartTimestamp": "time"}),
        "text time": Query(REFERENCE, peers.REFERENCE),
    },
    "firewall": {"columns": Query(FIREWALL, peers.FIREWALL)},
    "dns": {"columns": Query(DNS, peers.DNS)},
    "gateway": {"columns": Query(GATEWAY, peers.GATEWAY)},
    "replace": {
        "structs": Query(REPLACE, peers.WIDE),
        "JSON": Query(REPLACE, peers.WIDE | HEADERS_AS_JSON),
    },
    "one-percent": {
        "columns": Query(ONE_PERCENT, peers.WIDE),
        "whole lines": Query("SELECT json FROM logs WHERE (json->>'BotScore')::BIGINT = 1", None),
    },
    "json-access": {
        "structs": Query(re.sub(r"->>('[\w-]+')", r"[\1]", JSON_ACCESS), peers.JSON_ACCESS),
        "JSON": Query(JSON_ACCESS, peers.JSON_ACCESS | HEADERS_AS_JSON),
    },
    "unnest": {"columns": Query(UNNEST, peers.UNNEST)},
    "cloudtrail": {"structs": Query(CLOUDTRAIL, peers.CLOUDTRAIL)},
    "cloudtrail-wrapped": {
        "structs": Query(CLOUDTRAIL.replace("FROM logs", UNWRAPPED), peers.WRAPPED_CLOUDTRAIL)
    },
}


def sql_type(kind: Type) -> str:
    if isinstance(kind, str):
        return TYPES[kind]
    if isinstance(kind, list):
        return f"{sql_type(kind[0])}[]"
    return "STRUCT(" + ", ".join(f'"{name}" {sql_type(inner)}' for name, inner in kind.items()) + ")"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def statement(query: Query, source: str, output: str) -> str:
    if query.schema is None:
        reader = f"read_ndjson_objects({quoted(source)})"
        form = "csv, HEADER false, QUOTE '', ESCAPE ''"
    else:
        columns = {name: sql_type(kind) for name, kind in query.schema.items()}
        reader, form = f"read_ndjson({quoted(source)}, columns = {columns})", "json"
    # DuckDB has no setting for the gzip level.
    compression = "gzip" if output.endswith(".gz") else "uncompressed"
    select = query.sql.replace("FROM logs", f"FROM {reader}")
    return f"COPY ({select}) TO {quoted(output)} (FORMAT {form}, COMPRESSION {compression})"


def prepare(query: str, variant: str) -> Transform:
    connection = duckdb.connect(config={"preserve_insertion_order": True})
    connection.execute("SELECT json('1')")  # loads the extension

    def transform(source: str, output: str) -> None:
        connection.execute(statement(QUERIES[query][variant], source, output))

    return transform


def shell_command(query: Query, source: str, output: str) -> list[str]:
    """The program itself, without the Python launcher that its package installs."""
    return [str(files("duckdb_cli") / "duckdb"), "-no-init", "-c", statement(query, source, output)]
