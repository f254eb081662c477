import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { JobOverview } from "../api/types";
import { ago, count, duration, jobName } from "../lib/format";
import { live, useLoad, useTitle } from "../lib/hooks";
import { go, jobLink, link } from "../lib/route";
import { AdminButton, Choice, matches, Search, usePages } from "../ui/controls";
import { Empty, Loaded, Table } from "../ui/states";
import { JobState, JobSwitch } from "./state";
import { Welcome } from "./welcome";

const views = {
  All: () => true,
  Failing: (job: JobOverview) => job.state !== "disabled" && job.error_message !== null,
  Holding: (job: JobOverview) => job.held > 0,
  Disabled: (job: JobOverview) => job.state !== "enabled",
};

export function JobList() {
  const jobs = useLoad(api.overview, [], live);
  useTitle("Jobs");
  return (
    <main class="page">
      <Loaded from={jobs}>{(all) => (all.length ? <Jobs all={all} onChange={jobs.reload} /> : <Welcome />)}</Loaded>
    </main>
  );
}

function Jobs({ all, onChange }: { all: JobOverview[]; onChange(): void }) {
  const [search, setSearch] = useState("");
  const [view, setView] = useState<keyof typeof views>("All");
  const found = all.filter(
    (job) => views[view](job) && matches(search, jobName(job), job.dataset, job.destination_name, job.zone),
  );
  const { shown, pager } = usePages(found, 50);
  const options = Object.fromEntries(
    Object.entries(views).map(([name, has]) => [name, `${name} ${count(all.filter(has).length)}`]),
  );
  return (
    <>
      <div class="row">
        <h1 class="grow">Jobs</h1>
        <AdminButton kind="primary" onClick={() => go(link("jobs/new"))}>
          New job
        </AdminButton>
      </div>
      <div class="row">
        <Search label="Search jobs" value={search} onChange={setSearch} />
        <Choice label="Show" options={options} value={view} onChange={setView} />
        <span class="grow" />
        {pager}
      </div>
      <div class="card flush jobs">
        <Table name="Jobs" head={["Job", "State", "Destination", ">Lag", ">Pending", ">Held", "Last delivery", "Actions"]}>
          {shown.map((job) => (
            <Row key={job.id} job={job} onChange={onChange} />
          ))}
        </Table>
        {found.length === 0 && <Empty title="No job matches" />}
      </div>
    </>
  );
}

function Row({ job, onChange }: { job: JobOverview; onChange(): void }) {
  return (
    <tr>
      <td>
        <a class="strong clip" href={jobLink(job)}>
          {jobName(job)}
        </a>
        <small class="clip">{job.zone ? `${job.dataset} · zone ${job.zone}` : job.dataset}</small>
      </td>
      <td>
        <JobState job={job} />
      </td>
      <td>
        <code class="clip" title={job.destination_name}>
          {job.destination_name}
        </code>
        {job.error_message && (
          <small class="clip bad" title={job.error_message}>
            {job.error_message}
          </small>
        )}
      </td>
      <td class="number">{job.pending ? duration(job.lag_seconds) : "–"}</td>
      <td class="number">{count(job.pending)}</td>
      <td class="number">
        {job.held ? (
          <a class="badge warn" href={jobLink(job, "held")}>
            {count(job.held)} held
          </a>
        ) : (
          0
        )}
      </td>
      <td>{job.last_complete ? ago(job.last_complete) : "Never"}</td>
      <td>
        <JobSwitch job={job} onChange={onChange} />
      </td>
    </tr>
  );
}
