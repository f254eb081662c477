"""What DuckDB and Polars share: for each query, the schema of only the columns that it reads.

A type is a name, a list of one type for an array, or a dictionary for an object with those keys.
"""

from collections.abc import Callable, Mapping

from setting import FIELDS

Type = str | list["Type"] | Mapping[str, "Type"]
Schema = Mapping[str, Type]
Transform = Callable[[str, str], None]


def typed(kind: Type, names: str) -> dict[str, Type]:
    return dict.fromkeys(names.split(), kind)


TEXT_COLUMNS = ["ClientIP", "ClientRequestHost", "ClientRequestMethod", "ClientRequestPath", "RayID"]
INTERNAL_HOSTS = ("internal.example.com", "health.example.com")
LAST_OCTETS = r"\.\d+\.\d+$"
REFERENCE = typed("text", " ".join(TEXT_COLUMNS)) | {
    "EdgeResponseStatus": "int",
    "EdgeStartTimestamp": "text",
}

# A time that is only copied is read as text, which costs least.
FIREWALL = typed(
    "text",
    """Action ClientCountry ClientIP ClientRequestHost ClientRequestPath ClientRequestScheme
    ClientRequestUserAgent Datetime RayID RuleID Source""",
) | typed("int", "ClientASN")
DNS = (
    typed("text", "ColoCode QueryName SourceIP Timestamp")
    | typed("int", "QueryType ResponseCode")
    | typed("bool", "ResponseCached")
)
GATEWAY = (
    typed("text", "Action Datetime DeviceID Email HTTPHost HTTPMethod PolicyName URL")
    | typed("int", "HTTPStatusCode")
    | typed(["text"], "CategoryNames")
)

# deliver is told only that these are objects. The peers get their keys too, where that is faster.
HEADERS: dict[str, Type] = {
    "Cookies": typed("text", "session"),
    "RequestHeaders": typed("text", "accept-language x-request-id"),
    "ResponseHeaders": typed("text", "content-type etag"),
}
JSON_ACCESS = typed("text", "RayID") | HEADERS
UNNEST = typed("text", "ClientIP ClientRequestHost RayID") | typed(["int"], "BotDetectionIDs")
WIDE = (
    typed("text", " ".join(FIELDS["wide"]))
    | typed(
        "int",
        """BotScore CacheResponseBytes CacheResponseStatus ClientASN ClientRequestBytes ClientSrcPort
        ClientTCPRTTMs EdgeColoID EdgeResponseBodyBytes EdgeResponseBytes EdgeResponseStatus
        EdgeTimeToFirstByteMs OriginDNSResponseTimeMs OriginResponseDurationMs OriginResponseStatus
        OriginTCPHandshakeDurationMs WAFAttackScore WorkerCPUTime""",
    )
    | typed("float", "EdgeResponseCompressionRatio")
    | typed("bool", "CacheTieredFill WorkerSubrequest")
    | typed(["int"], "BotDetectionIDs")
    | typed(["text"], "BotTags SecurityActions")
    | HEADERS
)

CLOUDTRAIL: Schema = typed(
    "text",
    """eventTime eventID eventSource eventName awsRegion recipientAccountId sourceIPAddress userAgent
    errorCode""",
) | {
    "readOnly": "bool",
    "userIdentity": typed("text", "arn invokedBy type"),
    # Reading only these keys does the work of the recipe's json_keep.
    "requestParameters": typed(
        "text", "bucketName groupId name policyArn roleArn roleName secretId userName"
    ),
    "responseElements": typed("text", "ConsoleLogin"),
}
WRAPPED_CLOUDTRAIL: Schema = {"Records": [CLOUDTRAIL]}
SECRET_READS = (
    "GetSecretValue",
    "BatchGetSecretValue",
    "GetPasswordData",
    "GetSessionToken",
    "GetFederationToken",
)
