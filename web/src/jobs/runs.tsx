import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Job, Run } from "../api/types";
import { bytes, count, dateTime, plural } from "../lib/format";
import { live, useLoad } from "../lib/hooks";
import { go, jobLink } from "../lib/route";
import { AdminButton, Input } from "../ui/controls";
import { Dialog } from "../ui/dialog";
import { Badge, Banner, Empty, Loaded, Table } from "../ui/states";

export function Runs({ job }: { job: Job }) {
  const runs = useLoad(() => api.runs(job), [], live);
  return (
    <div class="card flush">
      <Loaded from={runs}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="No replays or redrives">A replay delivers a range of time again, and a redrive the held records.</Empty>
          ) : (
            <Table name="Runs" head={["Started", "Kind", "State", ">Delivered", ">Filtered", ">Held", ">Pending", "Actions"]}>
              {all.map((run) => (
                <tr key={run.id}>
                  <td>{dateTime(run.created_at)}</td>
                  <td>
                    {run.kind}
                    {run.from && run.to && <small class="clip">{`${dateTime(run.from)} – ${dateTime(run.to)}`}</small>}
                  </td>
                  <td>
                    <RunState run={run} />
                    {!run.done && <small class="clip bad">{run.error_message}</small>}
                  </td>
                  {[run.ledger.delivered, run.ledger.filtered, run.ledger.held, run.ledger.pending].map((records, i) => (
                    <td key={i} class="number">
                      {count(records)}
                    </td>
                  ))}
                  <td>
                    {!run.done && <AdminButton onClick={() => api.cancelRun(job, run.id).then(runs.reload)}>Cancel</AdminButton>}
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
    </div>
  );
}

function RunState({ run }: { run: Run }) {
  if (run.done) return run.ledger.pending ? <Badge>Cancelled</Badge> : <Badge tone="good">Done</Badge>;
  return run.error_message ? <Badge tone="bad">Failing</Badge> : <Badge tone="info">Running</Badge>;
}

export function ReplayButton({ job }: { job: Job }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <AdminButton onClick={() => setOpen(true)}>Replay</AdminButton>
      {open && <ReplayDialog job={job} onClose={() => setOpen(false)} />}
    </>
  );
}

/** A time as a datetime-local input writes it. */
const localTime = (millis: number) => new Date(millis - new Date(millis).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

/** Counts first, and replays only once the count has been shown. */
function ReplayDialog({ job, onClose }: { job: Job; onClose(): void }) {
  const [range, setRange] = useState({ from: localTime(Date.now() - 3600_000), to: "" });
  const [counted, setCounted] = useState<{ range: typeof range; records: number; bytes: number }>();
  const plan = counted?.range === range ? counted : undefined;
  async function submit() {
    const dry_run = !plan?.records;
    const result = await api.replay(job, { from: new Date(range.from), to: range.to ? new Date(range.to) : undefined, dry_run });
    if (dry_run) setCounted({ ...result, range });
    else go(jobLink(job, "runs"));
    return !dry_run;
  }
  return (
    <Dialog title="Replay" verb={plan?.records ? "Start replay" : "Count records"} onSubmit={submit} onClose={onClose}>
      <p class="muted">Delivers again, through the current SQL, what arrived in this range. The destination gets new copies.</p>
      <div class="columns">
        <Input label="From" type="datetime-local" required value={range.from} onChange={(from) => setRange({ ...range, from })} />
        <Input
          label="To"
          type="datetime-local"
          hint="Empty means the present."
          value={range.to}
          onChange={(to) => setRange({ ...range, to })}
        />
      </div>
      {plan && <Banner tone="info">{`The range has ${plural(plan.records, "record")}, ${bytes(plan.bytes)}.`}</Banner>}
    </Dialog>
  );
}
