import { useMemo, useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Fate, Report, Sample, Trial, TriedRecord } from "../api/types";
import { bytes, count, fault, saving } from "../lib/format";
import { useIsAdmin, useLoad, useStored } from "../lib/hooks";
import { tabStorage } from "../lib/storage";
import { Choice, usePages } from "../ui/controls";
import { RecordText } from "../ui/record";
import { Badge, Empty, Loaded, type Tone } from "../ui/states";

const sampleSize = 50;
const tones: Record<Fate, Tone> = { passed: "good", filtered: "plain", held: "warn" };

type Source = "given" | "generated" | "recent" | "pasted";

interface PreviewProps {
  storageKey: string;
  /** The last SQL that was valid. */
  valid?: { sql: string; report?: Report };
  stale: boolean;
  /** Records that came with the page: held ones, or a recipe's. */
  given?: string;
  held: boolean;
}

export function Preview(props: PreviewProps) {
  if (useIsAdmin()) return <AdminPreview {...props} />;
  return <Empty title="The preview needs an admin's token">It runs SQL on records, and can compute pseudonyms.</Empty>;
}

function AdminPreview({ storageKey, valid, stale, given, held }: PreviewProps) {
  const [kept, keep] = useStored(tabStorage<{ source: Source; pasted: string }>(`sample.${storageKey}`));
  const [chosen, choose] = useState(given ? "given" : (kept?.source ?? "generated"));
  const source = chosen === "given" && !given ? "generated" : chosen;
  const pasted = kept?.pasted ?? "";
  const samples: Record<Source, Sample> = {
    given: { records: given ?? "" },
    generated: { generate: sampleSize },
    recent: { recent: sampleSize },
    pasted: { records: pasted },
  };
  const sql = valid?.sql;
  const trial = useLoad(async () => (sql ? api.trySQL(sql, samples[source]) : null), [sql, source, pasted]);
  const readFields = valid?.report?.outputs.flatMap(({ sources }) => sources.map(({ field }) => field.split(".")[0] ?? "")) ?? [];
  const read = useMemo(() => new Set(readFields), [readFields.join()]);
  const [fate, setFate] = useState<Fate | "read">("read");
  const totals = trial.data?.totals;
  const results = useMemo(
    () => (
      <Loaded from={trial}>
        {(data) => (data ? <Records trial={data} fate={fate} read={read} source={source} /> : <Empty title="No valid SQL yet" />)}
      </Loaded>
    ),
    [trial, fate],
  );
  return (
    <>
      <div class="row bar">
        <Choice<Source>
          label="Sample"
          options={{
            ...(given ? { given: held ? "Held records" : "Recipe's sample" } : {}),
            generated: "Generated",
            recent: "Recent traffic",
            pasted: "Pasted",
          }}
          value={source}
          onChange={(next) => {
            choose(next);
            keep({ source: next, pasted });
          }}
        />
        {source === "recent" && (
          <button type="button" class="quiet" onClick={trial.reload}>
            Refresh
          </button>
        )}
        <span class="grow" />
        {totals && totals.read > 0 && (
          <>
            <span class="saving" hidden={totals.passed === 0}>
              {bytes(totals.bytes_in)} → {bytes(totals.bytes_out)} <b>{saving(totals.bytes_in, totals.bytes_out)}</b>
            </span>
            <Choice
              label="Show"
              options={{
                read: `All ${count(totals.read)}`,
                passed: `Passed ${count(totals.passed)}`,
                filtered: `Filtered ${count(totals.filtered)}`,
                held: `Held ${count(totals.held)}`,
              }}
              value={fate}
              onChange={setFate}
            />
          </>
        )}
      </div>
      {source === "pasted" && (
        <textarea
          aria-label="Records"
          placeholder="Paste records: one JSON object on each line, or an array"
          spellcheck={false}
          value={pasted}
          onInput={(event) => keep({ source, pasted: event.currentTarget.value })}
        />
      )}
      <div class={stale || trial.error ? "scroll stale" : "scroll"}>{results}</div>
    </>
  );
}

interface RecordsProps {
  trial: Trial;
  fate: Fate | "read";
  /** The fields that the SQL reads. */
  read: ReadonlySet<string>;
  source: Source;
}

function Records({ trial, fate, read, source }: RecordsProps) {
  const numbered = (trial.records ?? []).map((record, i) => ({ record, number: i + 1 }));
  const found = numbered.filter(({ record }) => fate === "read" || record.fate === fate);
  const { shown, pager } = usePages(found, 15);
  if (numbered.length === 0) return <Empty title={source === "recent" ? "This dataset has had no traffic" : "No records yet"} />;
  if (found.length === 0) return <Empty title={`No record was ${fate}`} />;
  return (
    <>
      <div class="pair head">
        <span>#</span>
        <span>Input</span>
        <span>Output</span>
      </div>
      <ol aria-label="Preview">
        {shown.map(({ record, number }) => (
          <Pair key={number} record={record} number={number} read={read} />
        ))}
      </ol>
      {pager}
    </>
  );
}

const mostRows = 20;

function Pair({ record, number, read }: { record: TriedRecord; number: number; read: ReadonlySet<string> }) {
  const [full, setFull] = useState(false);
  const rows = record.output ?? [];
  const shown = rows.slice(0, full ? mostRows : 2);
  return (
    <li class={`pair ${record.fate}`}>
      <button
        type="button"
        class="quiet"
        aria-expanded={full}
        aria-label={`Record ${number} in full`}
        onClick={() => setFull(!full)}
      >
        {number}
      </button>
      <div>
        <RecordText text={record.input} full={full} only={record.fate === "held" ? undefined : read} />
      </div>
      <div>
        {shown.map((row, i) => (
          <RecordText key={i} text={row} full={full} />
        ))}
        {rows.length > shown.length && <small>and {count(rows.length - shown.length)} more rows</small>}
        {record.fate !== "passed" && <Badge tone={tones[record.fate]}>{record.fate}</Badge>} {record.reason && fault(record)}
      </div>
    </li>
  );
}
