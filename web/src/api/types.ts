// The parts of the API's results that the pages use. /client/v4/openapi.json has them whole.

export interface Notice {
  message: string;
  source?: { line?: number; column?: number };
}

export interface Identity {
  name: string;
  role: "admin" | "read";
}

/** What identifies a job in a path. */
export interface JobKey {
  id: number;
  zone: string | null;
}

export interface JobSettings {
  name: string | null;
  dataset: string;
  destination_conf: string;
  enabled: boolean;
  transformer_id: number | null;
  protect: string[] | null;
  output_options: { timestamp_format?: string; output_type?: string } | null;
  logpull_options?: string | null;
  max_upload_interval_seconds: number;
  on_record_error: string;
}

export interface Job extends JobKey, JobSettings {
  state: "enabled" | "disabled" | "auto_disabled";
  destination_name: string;
  transformer_version_id: number | null;
  last_complete: string | null;
  last_error: string | null;
  error_message: string | null;
}

export interface JobOverview extends Job {
  lag_seconds: number;
  pending: number;
  held: number;
}

export interface Ledger {
  read: number;
  delivered: number;
  filtered: number;
  filtered_by_null: number;
  held: number;
  discarded: number;
  discarded_by?: Record<string, number>;
  lost: number;
  lost_by?: Record<string, number>;
  pending: number;
  pending_bytes: number;
  bytes_in: number;
  bytes_out: number;
}

export interface Health {
  time: string;
  uploads: number;
  uploads_failed: number;
  upload_nanos: number;
  transforms: number;
  transforms_failed: number;
  transform_nanos: number;
  delivered: number;
  filtered: number;
  held: number;
  bytes_in: number;
  bytes_out: number;
  bytes_sent: number;
  slices: number;
  lag_millis: number;
}

export interface Receipt {
  id: number;
  kind: string;
  delivered_at: string;
  records: number;
  rows: number;
  bytes: number;
  objects: { object?: string; sha256: string }[] | null;
}

export interface HeldRecord {
  id: number;
  held_at: string;
  field?: string;
  reason: string;
  size: number;
  record?: string;
}

export interface Run {
  id: number;
  kind: string;
  created_at: string;
  from?: string;
  to?: string;
  done: boolean;
  error_message?: string;
  ledger: Ledger;
}

export interface Transformer {
  id: number;
  name: string;
  description: string;
  dataset: string;
  version: number;
  updated_at: string;
  associated_jobs: { id: number }[] | null;
}

export interface Version {
  id: number;
  version: number;
  created_at: string;
}

export interface Dataset {
  name: string;
  fields: { name: string; type: string }[];
  tags: Record<string, string[]> | null;
}

export interface Recipe {
  id: string;
  title: string;
  description: string;
  dataset: string;
  sql: string;
  spec: string;
  sample: string;
}

export type Exposure = "untagged" | "protected" | "accepted" | "unproven" | "raw";

export interface Report {
  dataset: string;
  outputs: { name: string; status: Exposure; sources: { field: string; tag?: string; via?: string }[] }[];
}

export interface Diagnosis {
  faults: Notice[];
  report?: Report;
}

export type Sample = { generate: number } | { recent: number } | { records: string };

export type Fate = "passed" | "filtered" | "held";

export interface TriedRecord {
  input: string;
  fate: Fate;
  output: string[] | null;
  field?: string;
  reason?: string;
}

export interface Trial {
  records: TriedRecord[] | null;
  totals: Record<Fate | "read" | "bytes_in" | "bytes_out", number>;
}

export interface BacktestSide extends Record<Fate | "filtered_by_null" | "rows" | "bytes", number> {
  held_for: { field: string; reason: string; records: number }[];
}

export interface Backtest {
  records: number;
  from?: string;
  to?: string;
  before: BacktestSide;
  after: BacktestSide;
  changes: Record<"newly_dropped" | "newly_held" | "newly_passed" | "rewritten", number>;
  fields: { name: string; bytes_before: number; bytes_after: number }[];
  tagged: { field: string; tags: string[]; values: number; after: { unchanged: number; ipv6: number; outputs: string[] } }[];
}
