import { request } from "./request";
import type * as T from "./types";

const account = "accounts/studio";
const logpush = `${account}/logpush`;
const transformers = `${logpush}/transformers`;

const get = <R>(path: string, query: Record<string, string | number | boolean> = {}) => {
  const search = new URLSearchParams(Object.entries(query).map(([key, value]) => [key, String(value)]));
  return request<R>("GET", search.size ? `${path}?${search}` : path);
};
const post = <R>(path: string, body?: unknown) => request<R>("POST", path, body);

const jobsOf = (zone: string | null) => `${zone ? `zones/${encodeURIComponent(zone)}` : account}/logpush/jobs`;
const jobPath = (job: T.JobKey) => `${jobsOf(job.zone)}/${job.id}`;
const datasetPath = (name: string) => `${logpush}/datasets/${encodeURIComponent(name)}`;

export const api = {
  identity: () => get<T.Identity>(`${account}/tokens/self`),

  overview: () => get<T.JobOverview[]>(`${logpush}/overview`),
  jobs: () => get<T.Job[]>(jobsOf(null), { include_zones: true }),
  job: (job: T.JobKey) => get<T.Job>(jobPath(job)),
  createJob: (zone: string | null, settings: Partial<T.JobSettings>) => post<T.Job>(jobsOf(zone), settings),
  updateJob: (job: T.JobKey, change: Partial<T.JobSettings>) => request<T.Job>("PUT", jobPath(job), change),
  deleteJob: (job: T.JobKey) => request("DELETE", jobPath(job)),
  testDestination: (destination_conf: string) =>
    post<{ valid: boolean; message: string }>(`${logpush}/validate/destination`, { destination_conf }),

  ledger: (job: T.JobKey) => get<T.Ledger>(`${jobPath(job)}/ledger`),
  health: (job: T.JobKey, since: Date, step: number) =>
    get<T.Health[]>(`${jobPath(job)}/health`, { since: since.toISOString(), step }),
  receipts: (job: T.JobKey, query: { limit: number; before?: number }) => get<T.Receipt[]>(`${jobPath(job)}/receipts`, query),
  held: (job: T.JobKey, query: { limit: number; content: boolean; after?: number }) =>
    get<T.HeldRecord[]>(`${jobPath(job)}/held`, query),
  redrive: (job: T.JobKey) => post<{ records: number }>(`${jobPath(job)}/held/redrive`),
  deleteHeld: (job: T.JobKey) => request<{ discarded: number }>("DELETE", `${jobPath(job)}/held`),
  replay: (job: T.JobKey, range: { from: Date; to?: Date; dry_run: boolean }) =>
    post<{ records: number; bytes: number }>(`${jobPath(job)}/replay`, range),
  runs: (job: T.JobKey) => get<T.Run[]>(`${jobPath(job)}/runs`),
  cancelRun: (job: T.JobKey, run: number) => request("DELETE", `${jobPath(job)}/runs/${run}`),

  transformers: () => get<T.Transformer[]>(transformers),
  transformer: (id: number) => get<T.Transformer>(`${transformers}/${id}`),
  saveTransformer: (id: number | undefined, body: { name: string; description: string; code?: string }) =>
    id ? request<T.Transformer>("PUT", `${transformers}/${id}`, body) : post<T.Transformer>(transformers, body),
  deleteTransformer: (id: number) => request("DELETE", `${transformers}/${id}`),
  sql: async (id: number, version_id?: number) =>
    (await get<{ content: string }>(`${transformers}/${id}/content`, version_id ? { version_id } : {})).content,
  versions: (id: number) => get<T.Version[]>(`${transformers}/${id}/versions`),
  rollBack: (id: number, version_id: number) => post<T.Transformer>(`${transformers}/${id}/rollback`, { version_id }),

  diagnose: (sql: string) => post<T.Diagnosis>(`${transformers}/diagnose`, { sql }),
  trySQL: (sql: string, sample: T.Sample) => post<T.Trial>(`${transformers}/try`, { sql, ...sample, seed: 1 }),
  backtest: (body: { sql: string; transformer_id?: number; max_records: number }) =>
    post<T.Backtest>(`${transformers}/backtest`, body),
  functions: () => get<string[]>(`${logpush}/functions`),
  recipes: () => get<T.Recipe[]>(`${logpush}/recipes`),

  datasetNames: async () => (await get<{ name: string }[]>(`${logpush}/datasets`)).map((dataset) => dataset.name),
  dataset: (name: string) => get<T.Dataset>(datasetPath(name)),
  saveDataset: (name: string, spec: string) => request("PUT", datasetPath(name), { spec }),
};
