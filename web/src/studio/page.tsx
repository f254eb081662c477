import type { EditorView } from "@codemirror/view";
import { useEffect, useRef, useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Diagnosis, JobKey, Recipe, Transformer } from "../api/types";
import { heldLike } from "../jobs/held";
import { plural } from "../lib/format";
import { useIsAdmin, useLoad, useStored, useTitle } from "../lib/hooks";
import { Choice } from "../ui/controls";
import { Empty, Loaded } from "../ui/states";
import { Attachments } from "./attachments";
import { BacktestPanel } from "./backtest";
import { draftSlot } from "./draft";
import { Editor } from "./editor";
import { Fields } from "./fields";
import { identifier, locate, starterSQL } from "./language";
import { Lineage } from "./lineage";
import { Preview } from "./preview";
import { Toolbar } from "./toolbar";
import { Versions } from "./versions";

/** What the page was opened on. */
interface Subject {
  /** Names what is kept across a reload. */
  key: string;
  transformer?: Transformer;
  recipe?: Recipe;
  dataset: string;
  sql: string;
  held?: { job: JobKey; records: string };
}

async function loadSubject(id: number | undefined, query: URLSearchParams, admin: boolean): Promise<Subject> {
  const job = { id: Number(query.get("job")), zone: query.get("zone") };
  const examples = job.id && admin ? await heldLike(job, Number(query.get("held"))) : [];
  const held = examples.length ? { job, records: examples.map((held) => held.record).join("\n") } : undefined;
  if (id) {
    const [transformer, sql] = await Promise.all([api.transformer(id), api.sql(id)]);
    return { key: String(id), transformer, dataset: transformer.dataset, sql, held };
  }
  const recipe = query.has("recipe") ? (await api.recipes()).find((r) => r.id === query.get("recipe")) : undefined;
  if (recipe) return { key: `recipe.${recipe.id}`, recipe, dataset: recipe.dataset, sql: recipe.sql };
  const dataset = query.get("dataset") ?? "http_requests";
  return { key: query.has("dataset") ? `dataset.${dataset}` : "new", dataset, sql: starterSQL(dataset), held };
}

export function StudioPage({ id, query }: { id?: number; query: URLSearchParams }) {
  const admin = useIsAdmin();
  const subject = useLoad(() => loadSubject(id, query, admin), []);
  useTitle(subject.data?.transformer?.name ?? "Studio");
  return (
    <main class={subject.data ? "studio" : "page"}>
      <Loaded from={subject}>{(data) => <Workbench subject={data} reload={subject.reload} />}</Loaded>
    </main>
  );
}

/** The milliseconds without a key that count as a pause in typing. */
const pause = 25;

async function diagnose(sql: string): Promise<Diagnosis & { sql: string }> {
  return { sql, ...(sql.trim() ? await api.diagnose(sql) : { faults: [{ message: "Write a SELECT statement." }] }) };
}

function Workbench({ subject, reload }: { subject: Subject; reload(): void }) {
  const { transformer } = subject;
  const version = transformer?.version ?? 0;
  const saved = subject.sql.replace(/\r\n?/g, "\n"); // as the editor has it
  const [draft, setDraft] = useStored(draftSlot(subject.key));
  const sql = draft?.sql ?? saved;
  const setSQL = (next: string) => setDraft(next === saved ? undefined : { sql: next, version: draft?.version ?? version });
  useEffect(() => setSQL(sql), [saved]); // a draft that has been saved is one no longer

  const checked = useLoad(() => diagnose(sql), [sql], { after: pause });
  // While the SQL is broken, the panels go on showing the last that was not.
  const lastValid = useRef<typeof checked.data>(undefined);
  if (checked.data?.report) lastValid.current = checked.data;
  const valid = lastValid.current;
  const broken = !!checked.data?.faults.length;

  const [datasetName, setDatasetName] = useState(subject.dataset);
  useEffect(() => setDatasetName(valid?.report?.dataset ?? datasetName), [valid?.report?.dataset]);
  const dataset = useLoad(() => api.dataset(datasetName), [datasetName]);
  const datasets = useLoad(api.datasetNames, []).data ?? [datasetName];
  const functions = useLoad(api.functions, []).data ?? [];
  function browse(name: string) {
    if (!transformer && sql === starterSQL(datasetName)) setSQL(starterSQL(name));
    setDatasetName(name);
  }

  const view = useRef<EditorView | null>(null);
  function insertField(name: string) {
    view.current?.dispatch(view.current.state.replaceSelection(identifier(name)));
    view.current?.focus();
  }
  function showFault() {
    const [editor, fault] = [view.current, checked.data?.faults[0]];
    if (!editor || !fault) return;
    const { from, to } = locate(editor.state, fault);
    editor.dispatch({ selection: { anchor: from, head: to }, scrollIntoView: true });
    editor.focus();
  }

  const [tab, setTab] = useState<"preview" | "backtest" | "versions" | "jobs">("preview");
  const attached = transformer?.associated_jobs?.length;
  const tabs = { preview: "Preview", backtest: "Backtest", versions: "Versions", jobs: attached ? `Jobs (${attached})` : "Jobs" };
  return (
    <>
      <Toolbar
        transformer={transformer}
        recipe={subject.recipe}
        heldBy={subject.held?.job}
        sql={sql}
        broken={broken}
        draftOf={draft?.version}
        onDiscard={() => setDraft(undefined)}
        onChange={reload}
      />
      <Fields
        datasets={datasets}
        name={datasetName}
        dataset={dataset}
        onBrowse={browse}
        onInsert={insertField}
        onQuery={valid && valid.report?.dataset !== datasetName ? () => setSQL(starterSQL(datasetName)) : undefined}
      />
      <section class="sql" aria-label="Query">
        <Editor
          sql={sql}
          onChange={setSQL}
          checked={checked.data}
          view={view}
          vocabulary={{ dataset: dataset.data, datasets, functions }}
        />
        <div class={`status ${broken || checked.error ? "bad" : "good"}`} role="status">
          {checked.error ? (
            <button type="button" onClick={checked.reload}>{`${checked.error} Try again.`}</button>
          ) : broken ? (
            <button type="button" onClick={showFault}>
              {checked.data?.faults.map((fault) => fault.message).join("\n")}
            </button>
          ) : (
            valid?.report &&
            `Valid · ${plural(valid.report.outputs.filter(({ name }) => name !== "*" && name !== "WHERE").length, "output field")}`
          )}
        </div>
      </section>
      <Lineage report={valid?.report} stale={broken} />
      <section class="results" aria-label="Results">
        <Choice look="tabs" label="Panel" options={tabs} value={tab} onChange={setTab} />
        <div class="panel" hidden={tab !== "preview"}>
          <Preview
            storageKey={subject.key}
            valid={valid}
            stale={broken}
            given={subject.held?.records ?? subject.recipe?.sample}
            held={!!subject.held}
          />
        </div>
        <div class="panel" hidden={tab !== "backtest"}>
          <BacktestPanel
            sql={sql}
            broken={broken}
            transformer={transformer?.dataset === valid?.report?.dataset ? transformer : undefined}
          />
        </div>
        {(tab === "versions" || tab === "jobs") && (
          <div class="panel">
            {!transformer && <Empty title="Save it first">A saved transformer has versions, and can be attached to jobs.</Empty>}
            {transformer && tab === "versions" && <Versions transformer={transformer} sql={sql} onChange={reload} />}
            {transformer && tab === "jobs" && <Attachments transformer={transformer} onChange={reload} />}
          </div>
        )}
      </section>
    </>
  );
}
