import { api } from "../api/calls";
import type { Job, JobKey, Ledger } from "../api/types";
import { ago, bytes, count, jobName, saving } from "../lib/format";
import { live, useLoad, useTitle } from "../lib/hooks";
import { go, jobLink, link } from "../lib/route";
import { Choice } from "../ui/controls";
import { ConfirmButton } from "../ui/dialog";
import { Banner, Loaded, Stat } from "../ui/states";
import { JobEditor } from "./form";
import { HealthCharts } from "./health";
import { Held } from "./held";
import { Receipts } from "./receipts";
import { ReplayButton, Runs } from "./runs";
import { JobState, JobSwitch } from "./state";
import { PushCommand } from "./welcome";

export function JobPage({ at, tab = "health" }: { at: JobKey; tab?: string }) {
  const loading = useLoad(() => Promise.all([api.job(at), api.ledger(at)]), [], live);
  const { reload } = loading;
  useTitle(loading.data ? jobName(loading.data[0]) : "Job");
  const tabs = {
    health: "Health",
    held: "Held records",
    receipts: "Receipts",
    runs: "Replays and redrives",
    settings: "Settings",
  };
  return (
    <main class="page">
      <Loaded from={loading}>
        {([job, ledger]) => (
          <>
            <Heading job={job} onChange={reload} />
            {job.error_message && (
              <Banner tone="bad">
                <span>{job.error_message}</span>
                {job.last_error && <small>{ago(job.last_error)}</small>}
              </Banner>
            )}
            <LedgerView ledger={ledger} />
            {job.enabled && ledger.read + ledger.pending === 0 && (
              <div class="card stack">
                <h2>Waiting for records</h2>
                <p class="muted">A job reads what arrives after it is first enabled. To send earlier records, replay them.</p>
                <PushCommand dataset={job.dataset} zone={job.zone} />
              </div>
            )}
            <Choice<string> look="tabs" label="View" options={tabs} value={tab} onChange={(next) => go(jobLink(job, next))} />
            {tab === "health" && <HealthCharts job={job} />}
            {tab === "held" && <Held job={job} ledger={ledger} onChange={reload} />}
            {tab === "receipts" && <Receipts job={job} />}
            {tab === "runs" && <Runs job={job} />}
            {tab === "settings" && <JobEditor job={job} onSaved={reload} />}
          </>
        )}
      </Loaded>
    </main>
  );
}

function Heading({ job, onChange }: { job: Job; onChange(): void }) {
  const id = job.transformer_id;
  const transformer = useLoad(async () => (id ? api.transformer(id) : null), [id]).data;
  return (
    <div class="row">
      <div class="grow">
        <a class="crumb" href={link("jobs")}>
          Jobs
        </a>
        <div class="row title">
          <h1 class="clip">{jobName(job)}</h1>
          <JobState job={job} />
        </div>
        <p class="flow muted">
          <code>{job.zone ? `${job.dataset} · zone ${job.zone}` : job.dataset}</code>→
          {id ? <a href={link(`studio/${id}`)}>{transformer?.name ?? "…"}</a> : <span>no transformer</span>}
          {job.transformer_version_id && "(pinned)"}→<code class="clip">{job.destination_name}</code>
        </p>
      </div>
      <JobSwitch job={job} onChange={onChange} />
      <ReplayButton job={job} />
      <ConfirmButton
        label="Delete"
        danger
        title={`Delete ${jobName(job)}?`}
        verb="Delete job"
        onSubmit={() => api.deleteJob(job).then(() => go(link("jobs")))}
      >
        <p>Its ledger, receipts and held records go with it. What it has delivered stays.</p>
      </ConfirmButton>
    </div>
  );
}

const causes = (by: Record<string, number> = {}) =>
  Object.entries(by)
    .map(([cause, records]) => `${count(records)} ${cause.replaceAll("_", " ")}`)
    .join(", ");

function LedgerView({ ledger }: { ledger: Ledger }) {
  const { read, delivered, filtered, filtered_by_null, held, discarded, lost, pending, bytes_in, bytes_out } = ledger;
  return (
    <section aria-label="Ledger">
      <dl class="card flush stats ledger">
        <Stat label="Read" value={count(read)} note={bytes(bytes_in)} />
        <Stat
          label="Delivered"
          value={count(delivered)}
          note={delivered ? `${bytes(bytes_out)}, ${saving(bytes_in, bytes_out)}` : ""}
        />
        <Stat label="Filtered" value={count(filtered)} note={filtered_by_null ? `${count(filtered_by_null)} by NULL` : ""} />
        <Stat label="Held" value={count(held)} tone={held ? "warn" : "plain"} />
        <Stat label="Discarded" value={count(discarded)} note={causes(ledger.discarded_by)} />
        <Stat label="Lost" value={count(lost)} note={causes(ledger.lost_by)} tone={lost ? "bad" : "plain"} />
        <Stat label="Pending" value={count(pending)} note={bytes(ledger.pending_bytes)} />
      </dl>
    </section>
  );
}
