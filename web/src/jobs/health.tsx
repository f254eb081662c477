import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Health, Job } from "../api/types";
import { bytes, compact, duration } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { Choice } from "../ui/controls";
import { Empty, Loaded } from "../ui/states";
import { Chart, type Line } from "./chart";

const hour = 3600;
const ranges = {
  "15 min": { span: hour / 4, step: 60 },
  "1 hour": { span: hour, step: 60 },
  "6 hours": { span: 6 * hour, step: 300 },
  "24 hours": { span: 24 * hour, step: 900 },
  "7 days": { span: 168 * hour, step: 2 * hour },
  "30 days": { span: 720 * hour, step: 6 * hour },
};
type Range = (typeof ranges)[keyof typeof ranges];
type Counter = Exclude<keyof Health, "time">;

/** Every step of a range. The server leaves out those that were idle. */
async function loadSteps(job: Job, { span, step }: Range) {
  const now = Date.now() / 1000;
  const first = Math.floor((now - span) / step) * step;
  const history = await api.health(job, new Date(first * 1000), step);
  const byTime = new Map(history.map((entry) => [Date.parse(entry.time) / 1000, entry]));
  const times = Array.from({ length: span / step + 1 }, (_, i) => first + i * step);
  return { step, now, times, idle: history.length === 0, entries: times.map((time) => byTime.get(time)) };
}

export function HealthCharts({ job }: { job: Job }) {
  const [range, setRange] = useState<keyof typeof ranges>("15 min");
  const steps = useLoad(() => loadSteps(job, ranges[range]), [range], { every: 5000 });
  const options = Object.fromEntries(Object.keys(ranges).map((name) => [name, name]));
  return (
    <>
      <div class="row">
        <Choice label="Time range" options={options} value={range} onChange={setRange} />
        <small>A point for each {duration(ranges[range].step)}. The last is still filling.</small>
      </div>
      <Loaded from={steps}>
        {(data) =>
          data.idle ? (
            <div class="card">
              <Empty title="The job did nothing in this range" />
            </div>
          ) : (
            <Charts {...data} />
          )
        }
      </Loaded>
    </>
  );
}

function Charts({ times, entries, step, now }: Awaited<ReturnType<typeof loadSteps>>) {
  const sum = (counter: Counter) => entries.reduce((total, entry) => total + (entry?.[counter] ?? 0), 0);
  const total = (label: string, color: Line["color"], counter: Counter): Line => ({
    label,
    color,
    values: entries.map((entry) => entry?.[counter] ?? 0),
    overall: sum(counter),
  });
  const mean = (label: string, counter: Counter, per: Counter, unit: number): Line => ({
    label,
    color: "accent",
    values: entries.map((entry) => (entry?.[per] ? (entry[counter] * unit) / entry[per] : null)),
    overall: sum(per) ? (sum(counter) * unit) / sum(per) : null,
  });
  // The time spent uploading, over the time that passed, is the mean number of uploads in flight.
  const inFlight = entries.map(
    (entry, i) => (entry?.upload_nanos ?? 0) / 1e9 / Math.min(step, Math.max(1, now - (times[i] ?? 0))),
  );
  const charts: [title: string, format: (value: number) => string, ...Line[]][] = [
    [
      "Records",
      compact,
      total("Delivered", "good", "delivered"),
      total("Filtered", "muted", "filtered"),
      total("Held", "warn", "held"),
    ],
    [
      "Volume",
      bytes,
      total("Before", "muted", "bytes_in"),
      total("After", "accent", "bytes_out"),
      total("Sent", "good", "bytes_sent"),
    ],
    ["Transforms", compact, total("Succeeded", "good", "transforms"), total("Failed", "bad", "transforms_failed")],
    ["Transform duration", duration, mean("Mean for a batch", "transform_nanos", "transforms", 1e-9)],
    [
      "Uploads and retries",
      compact,
      total("Succeeded", "good", "uploads"),
      total("Failed, to be retried", "bad", "uploads_failed"),
    ],
    ["Upload duration", duration, mean("Mean", "upload_nanos", "uploads", 1e-9)],
    [
      "Concurrency",
      compact,
      {
        label: "Mean uploads in flight",
        color: "accent",
        values: inFlight,
        overall: sum("upload_nanos") / 1e9 / (now - (times[0] ?? 0)),
      },
    ],
    ["Lag", duration, mean("Mean, from arrival to delivery", "lag_millis", "slices", 1e-3)],
  ];
  return (
    <div class="charts">
      {charts.map(([title, format, ...lines]) => (
        <Chart key={title} title={title} times={times} lines={lines} format={format} />
      ))}
    </div>
  );
}
