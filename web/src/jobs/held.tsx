import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { HeldRecord, Job, JobKey, Ledger } from "../api/types";
import { ago, count, fault, plural } from "../lib/format";
import { useIsAdmin, useLoad } from "../lib/hooks";
import { go, link } from "../lib/route";
import { AdminButton } from "../ui/controls";
import { ConfirmButton } from "../ui/dialog";
import { RecordText } from "../ui/record";
import { Badge, Empty, Loaded } from "../ui/states";
import { toast } from "../ui/toast";

const pageSize = 1000;
const mostGrouped = 10 * pageSize;

interface Group {
  first: HeldRecord;
  last: HeldRecord;
  records: number;
}

async function loadGroups(job: JobKey) {
  const groups = new Map<string, Group>();
  let total = 0;
  for (let after = 0; total < mostGrouped; ) {
    const page = await api.held(job, { limit: pageSize, content: false, ...(after ? { after } : {}) });
    for (const record of page) {
      const group = groups.get(fault(record));
      groups.set(fault(record), { first: group?.first ?? record, last: record, records: (group?.records ?? 0) + 1 });
      after = record.id;
    }
    total += page.length;
    if (page.length < pageSize) break;
  }
  return { total, groups: [...groups.values()].sort((a, b) => b.records - a.records) };
}

/** One held record, and those soon after it that are held for the same reason. Reading them is audited. */
export async function heldLike(job: JobKey, id: number): Promise<HeldRecord[]> {
  const page = await api.held(job, { limit: 50, content: true, ...(id > 1 ? { after: id - 1 } : {}) });
  return page.filter((record) => fault(record) === fault(page[0] ?? record));
}

export function Held({ job, ledger, onChange }: { job: Job; ledger: Ledger; onChange(): void }) {
  // A redrive can hold as many again, under new ids, so the count alone does not tell of every change.
  const held = useLoad(() => loadGroups(job), [ledger.held === 0], { every: 4000 });
  function report(message: string) {
    toast(message);
    held.reload();
    onChange();
  }
  return (
    <Loaded from={held}>
      {({ total, groups }) =>
        total === 0 ? (
          <div class="card">
            <Empty title="Nothing is held">A record that is malformed, fails the SQL or is refused waits here, unsent.</Empty>
          </div>
        ) : (
          <>
            <div class="row">
              <p class="grow muted">
                {total < mostGrouped ? plural(total, "record") : `The oldest ${count(total)} records`}, by reason. Fix the SQL,
                then redrive them.
              </p>
              <AdminButton
                kind="primary"
                onClick={async () => report(`Redriving ${plural((await api.redrive(job)).records, "record")}`)}
              >
                Redrive all
              </AdminButton>
              <ConfirmButton
                label="Delete all"
                danger
                title="Delete all held records?"
                verb="Delete records"
                onSubmit={async () => report(`Deleted ${plural((await api.deleteHeld(job)).discarded, "record")}`)}
              >
                <p>They will never be delivered. The ledger counts them as discarded.</p>
              </ConfirmButton>
            </div>
            {groups.map((group) => (
              <Reason key={fault(group.first)} job={job} group={group} />
            ))}
          </>
        )
      }
    </Loaded>
  );
}

function Reason({ job, group }: { job: Job; group: Group }) {
  const [open, setOpen] = useState(false);
  const admin = useIsAdmin();
  const studio = link(`studio/${job.transformer_id ?? "new"}`, {
    dataset: job.dataset,
    job: job.id,
    zone: job.zone,
    held: group.first.id,
  });
  return (
    <section class="card stack" aria-label={fault(group.first)}>
      <div class="row">
        <Badge tone="warn">{plural(group.records, "record")}</Badge>
        <div class="grow">
          <strong>{fault(group.first)}</strong>
          <small class="clip">Last held {ago(group.last.held_at)}</small>
        </div>
        <AdminButton onClick={() => setOpen(!open)}>{open ? "Hide records" : "Show records"}</AdminButton>
        <AdminButton onClick={() => go(studio)}>Open in Studio</AdminButton>
      </div>
      {open && admin && <Examples job={job} id={group.first.id} />}
    </section>
  );
}

function Examples({ job, id }: { job: Job; id: number }) {
  const records = useLoad(() => heldLike(job, id), [id]);
  return (
    <Loaded from={records}>
      {(examples) => (
        <ul class="examples">
          {examples.slice(0, 5).map((held) => (
            <li key={held.id}>
              <RecordText text={held.record ?? ""} full />
            </li>
          ))}
        </ul>
      )}
    </Loaded>
  );
}
