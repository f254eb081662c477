"""What every suite shares: the options, the query, and the generated input files."""

import hashlib
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path.home() / ".cache/deliver/bench"
REFERENCE_SQL = ROOT / "examples/reference.sql"

NARROW = """
    ClientIP ClientRequestHost ClientRequestMethod ClientRequestPath ClientRequestUserAgent
    EdgeResponseStatus EdgeStartTimestamp RayID
"""
ONLY_IN_WIDE = """
    BotDetectionIDs BotScore BotScoreSrc BotTags CacheCacheStatus CacheResponseBytes CacheResponseStatus
    CacheTieredFill ClientASN ClientCity ClientCountry ClientDeviceType ClientIPClass ClientRegionCode
    ClientRequestBytes ClientRequestProtocol ClientRequestReferer ClientRequestScheme ClientRequestSource
    ClientRequestURI ClientSSLCipher ClientSSLProtocol ClientSrcPort ClientTCPRTTMs Cookies EdgeColoCode
    EdgeColoID EdgeEndTimestamp EdgePathingOp EdgePathingSrc EdgePathingStatus EdgeRequestHost
    EdgeResponseBodyBytes EdgeResponseBytes EdgeResponseCompressionRatio EdgeResponseContentType
    EdgeServerIP EdgeTimeToFirstByteMs JA3Hash OriginDNSResponseTimeMs OriginIP OriginResponseDurationMs
    OriginResponseStatus OriginSSLProtocol OriginTCPHandshakeDurationMs ParentRayID RequestHeaders
    ResponseHeaders SecurityAction SecurityActions SecurityRuleID WAFAttackScore WorkerCPUTime
    WorkerStatus WorkerSubrequest ZoneName
"""
# Logpush writes keys in alphabetical order.
FIELDS = {"narrow": NARROW.split(), "wide": sorted((NARROW + ONLY_IN_WIDE).split())}
NESTED = sorted(f"{NARROW} BotDetectionIDs BotTags Cookies RequestHeaders ResponseHeaders".split())


@dataclass(frozen=True)
class Setting:
    deliver: Path
    scratch: Path
    records: int
    repeats: int
    jobs: int
    seconds: int
    interval: int
    cases: list[str] | None

    def count(self, shape: str) -> int:
        return self.records if shape == "narrow" else max(self.records // 4, 1)

    def input(self, shape: str, count: int) -> Path:
        """Returns a file of narrow, wide or nested http_requests, or of another dataset, made once."""
        fields = (FIELDS | {"nested": NESTED}).get(shape)
        what = ["http_requests", "--fields", ",".join(fields)] if fields else [shape]
        command = [str(self.deliver), "generate", *what]
        # A sample in the name keeps a changed generator from meeting an old file.
        sample = hashlib.sha256(subprocess.check_output([*command, "-n", "1000"])).hexdigest()[:8]
        path = CACHE / f"{shape}-{count}-{sample}.ndjson"
        if not path.exists():
            subprocess.run([*command, "-n", str(count), "-o", path], check=True)
        return path

    def transform(self, source: Path, output: Path, sql: Path = REFERENCE_SQL) -> list[str]:
        return [str(self.deliver), "transform", "-f", str(sql), "-o", str(output), str(source)]


@cache
def build_go(package: str) -> Path:
    """Builds one of the Go programs under bench/."""
    program = CACHE / package
    subprocess.run(["go", "build", "-o", program, "."], cwd=ROOT / "bench" / package, check=True)
    return program
