import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Job, Transformer } from "../api/types";
import { JobState } from "../jobs/state";
import { jobName } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { go, jobLink, link } from "../lib/route";
import { AdminButton, matches, Search, usePages } from "../ui/controls";
import { ConfirmButton } from "../ui/dialog";
import { Badge, Empty, Loaded, Table } from "../ui/states";

/** The jobs that read the transformer's dataset, those that use it first. */
export function Attachments({ transformer, onChange }: { transformer: Transformer; onChange(): void }) {
  const jobs = useLoad(api.jobs, [transformer]);
  const [search, setSearch] = useState("");
  const uses = (job: Job) => job.transformer_id === transformer.id;
  const compatible = (jobs.data ?? [])
    .filter((job) => job.dataset === transformer.dataset && matches(search, jobName(job), job.destination_name))
    .sort((a, b) => Number(uses(b)) - Number(uses(a)));
  const { shown, pager } = usePages(compatible, 25);
  const attach = (job: Job, transformer_id: number | null) => api.updateJob(job, { transformer_id }).then(onChange);
  const row = (job: Job) => (
    <tr key={job.id}>
      <td>
        <a href={jobLink(job)}>{jobName(job)}</a>
      </td>
      <td>
        <JobState job={job} />
      </td>
      <td>
        {uses(job) && <Badge tone="info">{job.transformer_version_id ? "This one, pinned" : "This one"}</Badge>}
        {!uses(job) && (job.transformer_id ? <a href={link(`studio/${job.transformer_id}`)}>Another</a> : "None")}
      </td>
      <td>
        {uses(job) ? (
          <ConfirmButton
            label="Detach"
            danger
            title={`Detach from ${jobName(job)}?`}
            verb="Detach"
            onSubmit={() => attach(job, null)}
          >
            <p>The job will send records as they came, with nothing redacted.</p>
          </ConfirmButton>
        ) : (
          <ConfirmButton
            label="Attach"
            title={`Attach to ${jobName(job)}?`}
            verb="Attach"
            onSubmit={() => attach(job, transformer.id)}
          >
            <p>
              The job takes version {transformer.version} at once{job.transformer_id && ", in place of its present transformer"}.
            </p>
          </ConfirmButton>
        )}
      </td>
    </tr>
  );
  return (
    <>
      <div class="row bar">
        <Search label="Search jobs" value={search} onChange={setSearch} />
        <span class="grow" />
        <AdminButton onClick={() => go(link("jobs/new", { transformer: transformer.id }))}>
          New job with this transformer
        </AdminButton>
      </div>
      <div class="scroll">
        <Loaded from={jobs}>
          {() =>
            compatible.length === 0 ? (
              <Empty title={search ? "No job matches" : `No job reads ${transformer.dataset}`} />
            ) : (
              <Table name="Compatible jobs" head={["Job", "State", "Transformer", "Actions"]}>
                {shown.map(row)}
              </Table>
            )
          }
        </Loaded>
        {pager}
      </div>
    </>
  );
}
