export interface Parameter {
  name: string;
  label: string;
  required?: boolean;
  secret?: boolean;
  /** Goes before the value, as "Splunk " does before a token. */
  prefix?: string;
}

export interface DestinationKind {
  title: string;
  scheme: string;
  /** What follows the scheme: its label, an example, and any advice. */
  address: [label: string, example: string, hint?: string];
  parameters: Parameter[];
}

const keys = (required: boolean): Parameter[] => [
  { name: "access-key-id", label: "Access key id", required },
  { name: "secret-access-key", label: "Secret access key", required, secret: true },
];
const secret = (name: string, label: string, prefix = ""): Parameter => ({ name, label, prefix, required: true, secret: true });
const authorization: Parameter = { name: "header_Authorization", label: "Authorization header", secret: true };
const bucket: DestinationKind["address"] = ["Bucket and path", "logs/http/{DATE}", "Without keys, the server's own are used."];

export const destinationKinds = {
  file: {
    title: "Folder on the server",
    scheme: "file://",
    address: ["Folder", "/var/log/deliver/{DATE}", "An absolute path under the server's --file-root."],
    parameters: [],
  },
  s3: {
    title: "Amazon S3 or compatible",
    scheme: "s3://",
    address: bucket,
    parameters: [{ name: "region", label: "Region" }, { name: "endpoint", label: "Endpoint" }, ...keys(false)],
  },
  r2: {
    title: "Cloudflare R2",
    scheme: "r2://",
    address: ["Bucket and path", "logs/http/{DATE}"],
    parameters: [...keys(true), { name: "account-id", label: "Account id", required: true }],
  },
  gs: {
    title: "Google Cloud Storage",
    scheme: "gs://",
    address: bucket,
    parameters: [{ name: "credentials", label: "Service account key, in base64", secret: true, prefix: "base64:" }],
  },
  azure: {
    title: "Azure Blob Storage",
    scheme: "azure://",
    address: [
      "Container URL",
      "ACCOUNT.blob.core.windows.net/logs/{DATE}?sv=…&sig=…",
      "Without a SAS, the server's identity is used.",
    ],
    parameters: [],
  },
  https: { title: "HTTPS endpoint", scheme: "https://", address: ["URL", "logs.example.com/in"], parameters: [authorization] },
  splunk: {
    title: "Splunk",
    scheme: "splunk://",
    address: ["Collector", "hec.example.com:8088/services/collector/event"],
    parameters: [secret("header_Authorization", "HEC token", "Splunk "), { name: "sourcetype", label: "Source type" }],
  },
  sentinelone: {
    title: "SentinelOne",
    scheme: "sentinelone://",
    address: ["Collector", "ingest.example.com/services/collector/raw"],
    parameters: [secret("header_Authorization", "Token", "Bearer "), { name: "sourcetype", label: "Source type" }],
  },
  datadog: {
    title: "Datadog",
    scheme: "datadog://",
    address: ["Intake", "http-intake.logs.datadoghq.com/api/v2/logs"],
    parameters: [secret("header_DD-API-KEY", "API key"), { name: "service", label: "Service" }],
  },
  sumo: {
    title: "Sumo Logic",
    scheme: "sumo://",
    address: ["Source URL", "collectors.sumologic.com/receiver/v1/http/CODE"],
    parameters: [{ name: "header_X-Sumo-Category", label: "Category" }],
  },
  newrelic: {
    title: "New Relic",
    scheme: "newrelic://",
    address: ["Endpoint", "log-api.newrelic.com/log/v1"],
    parameters: [secret("header_Api-Key", "Licence key")],
  },
  kinesis: {
    title: "Amazon Kinesis",
    scheme: "kinesis://",
    address: ["Stream", "logs"],
    parameters: [...keys(false), { name: "region", label: "Region", required: true }],
  },
  kafka: {
    title: "Apache Kafka",
    scheme: "kafka://",
    address: ["Brokers and topic", "user:password@kafka.example.com:9093/logs", "Percent-encode the password."],
    parameters: [],
  },
  elasticsearch: {
    title: "Elasticsearch",
    scheme: "elasticsearch://",
    address: ["Host and index", "es.example.com:9200/logs-{DATASET}-default"],
    parameters: [authorization],
  },
  opensearch: {
    title: "OpenSearch",
    scheme: "opensearch://",
    address: ["Host and index", "search.example.com:9200/http-{DATE}"],
    parameters: [authorization],
  },
  loki: {
    title: "Grafana Loki",
    scheme: "loki://",
    address: ["Host", "loki.example.com"],
    parameters: [authorization, { name: "header_X-Scope-OrgID", label: "Tenant" }],
  },
  clickhouse: {
    title: "ClickHouse",
    scheme: "clickhouse://",
    address: ["Host, database and table", "user:password@clickhouse.example.com:8443/logs/http"],
    parameters: [],
  },
  otlp: {
    title: "OpenTelemetry (OTLP)",
    scheme: "otlp://",
    address: ["Collector", "collector.example.com:4318"],
    parameters: [authorization, { name: "service", label: "Service" }],
  },
  custom: {
    title: "Any destination_conf",
    scheme: "",
    address: [
      "destination_conf",
      "http://127.0.0.1:9000/in",
      "In Logpush's syntax. Secrets shown as REDACTED must be given again if you change it.",
    ],
    parameters: [],
  },
} satisfies Record<string, DestinationKind>;

export interface Destination {
  kind: keyof typeof destinationKinds;
  address: string;
  values: Record<string, string>;
}

/** The destination_conf. The address may bring parameters of its own, and the scheme again. */
export function destinationConf({ kind, address, values }: Destination): string {
  const { scheme, parameters }: DestinationKind = destinationKinds[kind];
  const typed = address.trim();
  const url = typed.startsWith(scheme) ? typed : scheme + typed;
  const query = parameters.flatMap(({ name, prefix = "" }) => {
    const value = values[name]?.trim();
    return value ? [`${name}=${encodeURIComponent(prefix + value)}`] : [];
  });
  return query.length ? url + (url.includes("?") ? "&" : "?") + query.join("&") : url;
}
