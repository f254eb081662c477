import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Backtest, Transformer } from "../api/types";
import { bytes, count, dateTime, fault, plural, saving } from "../lib/format";
import { AdminButton, Choice } from "../ui/controls";
import { Banner, Empty, Stat, Table } from "../ui/states";

const sizes = { "10000": "10,000 records", "100000": "100,000", "1000000": "1,000,000" };

export function BacktestPanel({ sql, broken, transformer }: { sql: string; broken: boolean; transformer?: Transformer }) {
  const [size, setSize] = useState<keyof typeof sizes>("10000");
  const [result, setResult] = useState<{ sql: string; baseline: string; report: Backtest }>();
  const baseline = transformer ? `version ${transformer.version}` : "the records as they came";
  async function run() {
    setResult({ sql, baseline, report: await api.backtest({ sql, transformer_id: transformer?.id, max_records: Number(size) }) });
  }
  return (
    <>
      <div class="row bar">
        <AdminButton kind="primary" disabled={broken} onClick={run}>
          Run backtest
        </AdminButton>
        <Choice label="Most records" options={sizes} value={size} onChange={setSize} />
        {result && result.sql !== sql && <small class="warn">The SQL has changed since this backtest.</small>}
      </div>
      <div class="scroll padded stack">
        {!result ? (
          <Empty title="Try it on real traffic before you save">
            A backtest compares this SQL with {baseline}, on the newest records in the log. It sends nothing.
          </Empty>
        ) : result.report.records === 0 ? (
          <Empty title="This dataset has had no traffic" />
        ) : (
          <Findings {...result} />
        )}
      </div>
    </>
  );
}

function Findings({ report, baseline }: { report: Backtest; baseline: string }) {
  const { before, after, changes, from, to } = report;
  const leaks = report.tagged.filter((field) => field.after.unchanged > 0);
  return (
    <>
      <p class="muted">
        {plural(report.records, "record")}
        {from && to && `, ${dateTime(from)} to ${dateTime(to)}`}, compared with {baseline}.
      </p>
      <dl class="card flush stats">
        <Stat
          label="Output"
          value={bytes(after.bytes)}
          note={`was ${bytes(before.bytes)}: ${saving(before.bytes, after.bytes)}`}
        />
        <Stat label="Passed" value={count(after.passed)} note={`was ${count(before.passed)}`} />
        <Stat label="Rewritten" value={count(changes.rewritten)} note={`${count(changes.newly_passed)} newly passed`} />
        <Stat
          label="Newly dropped"
          value={count(changes.newly_dropped)}
          note={`${count(after.filtered_by_null)} dropped by NULL`}
        />
        <Stat
          label="Newly held"
          value={count(changes.newly_held)}
          note={`${count(after.held)} held in all`}
          tone={changes.newly_held ? "warn" : "plain"}
        />
      </dl>
      {leaks.length === 0 && <Banner tone="good">No tagged value came out unchanged.</Banner>}
      {leaks.length > 0 && (
        <div class="card flush">
          <Table name="Leaks" head={["Sensitive values that came out unchanged", "In", ">Unchanged", ">IPv6"]}>
            {leaks.map(({ field, tags, values, after }) => (
              <tr key={field}>
                <td class="bad">{`${field} (${tags.join(", ")})`}</td>
                <td>{after.outputs.join(", ")}</td>
                <td class="number">{`${count(after.unchanged)} of ${count(values)}`}</td>
                <td class="number">{count(after.ipv6)}</td>
              </tr>
            ))}
          </Table>
        </div>
      )}
      {after.held_for.map((held) => (
        <Banner key={fault(held)} tone="warn">{`${plural(held.records, "record")} held: ${fault(held)}`}</Banner>
      ))}
      <div class="card flush">
        <Table name="Bytes by field" head={["Output field", ">Before", ">After"]}>
          {report.fields.map(({ name, bytes_before, bytes_after }) => (
            <tr key={name}>
              <td>
                <code>{name}</code>
              </td>
              <td class="number">{bytes_before ? bytes(bytes_before) : "–"}</td>
              <td class="number">{bytes_after ? bytes(bytes_after) : "–"}</td>
            </tr>
          ))}
        </Table>
      </div>
    </>
  );
}
