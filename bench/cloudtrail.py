"""Made-up CloudTrail events, whose nested objects differ with the kind of call and of caller."""

import random
import time
from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]

START = 1_767_225_600  # 2026-01-01
REGIONS = ("us-east-1", "us-west-2", "eu-west-1", "ap-southeast-2")
NAMES = ("web", "ci", "billing", "reports", "search", "admin")
AGENTS = (
    "aws-cli/2.31.4 md/awscrt#0.27.6 ua/2.1 os/linux#6.12 md/arch#x86_64 lang/python#3.13.7",
    "aws-sdk-go-v2/1.39.2 ua/2.1 os/linux lang/go#1.25.1 md/GOOS#linux md/GOARCH#arm64",
    "Boto3/1.40.45 md/Botocore#1.40.45 ua/2.1 os/linux#6.1 lang/python#3.12.11 cfg/retry-mode#legacy",
)


def hex_digits(rng: random.Random, count: int) -> str:
    return f"{rng.getrandbits(4 * count):0{count}x}"


def identity(rng: random.Random, account: str, when: str) -> Record:
    name, principal, share = rng.choice(NAMES), hex_digits(rng, 20).upper(), rng.random()
    if share < 0.15:
        return {"type": "AWSService", "invokedBy": "ecs-tasks.amazonaws.com"}
    user = {
        "type": "IAMUser",
        "principalId": principal,
        "arn": f"arn:aws:iam::{account}:user/{name}",
        "accountId": account,
        "accessKeyId": hex_digits(rng, 20).upper(),
    }
    if share < 0.35:
        return user | {"userName": name}
    issuer = {
        "type": "Role",
        "principalId": principal,
        "arn": f"arn:aws:iam::{account}:role/{name}",
        "accountId": account,
        "userName": name,
    }
    return user | {
        "type": "AssumedRole",
        "arn": f"arn:aws:sts::{account}:assumed-role/{name}/{hex_digits(rng, 12)}",
        "sessionContext": {
            "sessionIssuer": issuer,
            "attributes": {"creationDate": when, "mfaAuthenticated": "false"},
        },
    }


def call(rng: random.Random, account: str, when: str) -> tuple[str, str, Record | None, Record | None]:
    """Returns a service, an action, its parameters and its response."""
    name, share = rng.choice(NAMES), rng.random()
    if share < 0.3:
        filters = [{"name": "tag:team", "valueSet": {"items": [{"value": name}]}}]
        return "ec2", "DescribeInstances", {"instancesSet": {}, "filterSet": {"items": filters}}, None
    if share < 0.7:
        place = {"bucketName": name, "Host": f"{name}.s3.amazonaws.com", "key": f"data/{hex_digits(rng, 16)}"}
        if share < 0.55:
            return "s3", "GetObject", place, None
        return "s3", "PutObject", place, {"x-amz-server-side-encryption": "AES256"}
    if share < 0.85:
        role = {"roleArn": f"arn:aws:iam::{account}:role/{name}", "durationSeconds": 3600}
        credentials = {"sessionToken": hex_digits(rng, 600), "expiration": when}
        return "sts", "AssumeRole", role, {"credentials": credentials}
    if share < 0.92:
        return "secretsmanager", "GetSecretValue", {"secretId": f"{name}/database"}, None
    if share < 0.98:
        rule = {"ipProtocol": "tcp", "toPort": 443, "ipRanges": {"items": [{"cidrIp": "192.0.2.0/24"}]}}
        group = {"groupId": f"sg-{hex_digits(rng, 17)}", "ipPermissions": {"items": [rule]}}
        return "ec2", "AuthorizeSecurityGroupIngress", group, {"_return": True}
    return "signin", "ConsoleLogin", None, {"ConsoleLogin": rng.choice(("Success", "Failure"))}


def events(count: int) -> Iterator[Record]:
    rng = random.Random(1)
    for number in range(count):
        when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(START + number // 50))
        account, region = str(111122223333 + rng.randrange(20)), rng.choice(REGIONS)
        service, action, parameters, response = call(rng, account, when)
        denial = {"errorCode": "AccessDenied", "errorMessage": f"Not authorized to perform {action}"}
        yield {
            "eventVersion": "1.11",
            "userIdentity": identity(rng, account, when),
            "eventTime": when,
            "eventSource": f"{service}.amazonaws.com",
            "eventName": action,
            "awsRegion": region,
            "sourceIPAddress": f"203.0.113.{rng.randrange(256)}",
            "userAgent": rng.choice(AGENTS),
            **(denial if rng.random() < 0.04 else {}),
            "requestParameters": parameters,
            "responseElements": response,
            "requestID": hex_digits(rng, 32),
            "eventID": hex_digits(rng, 32),
            "readOnly": action.startswith(("Describe", "Get", "Assume")),
            "eventType": "AwsApiCall",
            "managementEvent": service != "s3",
            "recipientAccountId": account,
            "eventCategory": "Data" if service == "s3" else "Management",
            "tlsDetails": {
                "tlsVersion": "TLSv1.3",
                "cipherSuite": "TLS_AES_128_GCM_SHA256",
                "clientProvidedHostHeader": f"{service}.{region}.amazonaws.com",
            },
        }
