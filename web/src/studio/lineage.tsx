import { useMemo } from "preact/hooks";
import type { Exposure, Report } from "../api/types";
import { Badge, Empty, type Tone } from "../ui/states";

/** From worst to best. */
const exposures: Record<Exposure, { tone: Tone; meaning: string }> = {
  raw: { tone: "bad", meaning: "A sensitive value is copied as it is" },
  unproven: { tone: "warn", meaning: "It depends on a sensitive value, through a function that is not known to protect it" },
  accepted: { tone: "info", meaning: "Unproven, but accepted" },
  protected: { tone: "good", meaning: "A redacting function protects it" },
  untagged: { tone: "plain", meaning: "It has no source that is tagged as sensitive" },
};
const order = Object.keys(exposures) as Exposure[];

export function Lineage({ report, stale }: { report?: Report; stale: boolean }) {
  const content = useMemo(() => (report ? <Outputs outputs={report.outputs} /> : <Empty title="No valid SQL yet" />), [report]);
  return (
    <aside class={stale ? "lineage stale" : "lineage"} aria-label="Lineage">
      {content}
    </aside>
  );
}

function Outputs({ outputs }: Pick<Report, "outputs">) {
  const groups = order.map((status) => ({ status, members: outputs.filter((output) => output.status === status) }));
  const flagged = groups.filter(({ status, members }) => status !== "untagged" && members.length > 0);
  return (
    <>
      <div class="row">
        <h2 class="grow">Lineage</h2>
        {flagged.map(({ status, members }) => (
          <Badge key={status} tone={exposures[status].tone}>
            {members.length} {status}
          </Badge>
        ))}
        {flagged.length === 0 && <Badge tone="good">No tagged field</Badge>}
      </div>
      <ul>
        {groups.flatMap(({ status, members }) =>
          members.map(({ name, sources }) => (
            <li key={name} title={exposures[status].meaning}>
              <div class="row">
                <code class="clip grow strong">{name}</code>
                {status !== "untagged" && <Badge tone={exposures[status].tone}>{status}</Badge>}
              </div>
              {sources.length === 0 && <small>from no field</small>}
              {sources.map(({ field, tag, via }) => (
                <small key={`${field} ${tag} ${via}`}>
                  ← {field}
                  {tag && ` (${tag})`}
                  {via && `, via ${via}`}
                </small>
              ))}
            </li>
          )),
        )}
      </ul>
    </>
  );
}
