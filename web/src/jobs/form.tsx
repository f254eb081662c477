import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Job, JobSettings, Transformer } from "../api/types";
import { useAction, useIsAdmin, useLoad, useTitle } from "../lib/hooks";
import { go, jobLink, link } from "../lib/route";
import { AdminButton, Input, Select } from "../ui/controls";
import { Banner, Failure, Loaded } from "../ui/states";
import { toast } from "../ui/toast";
import { type Destination, type DestinationKind, destinationConf, destinationKinds } from "./destinations";

const tags = ["ip", "email", "user", "secret", "url", "location"];

export function JobForm({ transformerID }: { transformerID?: number }) {
  useTitle("New job");
  return (
    <main class="page narrow">
      <div>
        <a class="crumb" href={link("jobs")}>
          Jobs
        </a>
        <h1>New job</h1>
      </div>
      <JobEditor transformerID={transformerID} onSaved={(job) => go(jobLink(job))} />
    </main>
  );
}

interface EditorProps {
  /** The job to change. Without one, a job is created. */
  job?: Job;
  transformerID?: number;
  onSaved(job: Job): void;
}

export function JobEditor(props: EditorProps) {
  const choices = useLoad(() => Promise.all([api.datasetNames(), api.transformers()]), []);
  return <Loaded from={choices}>{([datasets, all]) => <Form {...props} datasets={datasets} transformers={all} />}</Loaded>;
}

function newSettings(transformer?: Transformer): JobSettings {
  return {
    name: null,
    dataset: transformer?.dataset ?? "http_requests",
    transformer_id: transformer?.id ?? null,
    destination_conf: "",
    enabled: true,
    protect: null,
    output_options: null,
    max_upload_interval_seconds: 0,
    on_record_error: "hold",
  };
}

function Form({
  job,
  transformerID,
  onSaved,
  datasets,
  transformers,
}: EditorProps & { datasets: string[]; transformers: Transformer[] }) {
  const admin = useIsAdmin();
  // Only what was changed is sent, so that a job keeps the settings that this form does not have.
  const [changes, setChanges] = useState<Partial<JobSettings>>(
    job ? {} : newSettings(transformers.find((t) => t.id === transformerID)),
  );
  const settings = { ...newSettings(), ...job, ...changes };
  const change = (more: Partial<JobSettings>) => setChanges({ ...changes, ...more });
  const [zone, setZone] = useState("");
  // Until it is edited, this follows the job, which someone else may be changing.
  const [edited, setDestination] = useState<Destination>();
  const destination = edited ?? { kind: job ? "custom" : "file", address: job?.destination_conf ?? "", values: {} };
  const conf = destinationConf(destination);
  const moved = !job || (!!edited && conf !== job.destination_conf);
  const [tested, setTested] = useState<{ conf: string; valid: boolean; message: string }>();
  const verdict = tested?.conf === conf ? tested : undefined;
  const saving = useAction();

  async function test() {
    const result = await api.testDestination(conf);
    setTested({ conf, ...result });
    return result.valid;
  }
  async function save() {
    if (moved && !verdict && !(await test())) return;
    const body = moved ? { ...changes, destination_conf: conf } : changes;
    const saved = await (job ? api.updateJob(job, body) : api.createJob(zone.trim() || null, body));
    toast(job ? "The job is saved" : "The job is created");
    if (job) setChanges({});
    if (job) setDestination(undefined);
    onSaved(saved);
  }
  function submit(event: Event) {
    event.preventDefault();
    if (!saving.busy) saving.run(save);
  }

  return (
    <form class="stack" onSubmit={submit}>
      <fieldset class="card columns" disabled={!admin}>
        <legend>Source</legend>
        <Input label="Name" value={settings.name ?? ""} onChange={(name) => change({ name: name || null })} />
        <Select
          label="Dataset"
          options={datasets}
          value={settings.dataset}
          disabled={!!job}
          onChange={(dataset) => change({ dataset, transformer_id: null })}
        />
        <Select
          label="Transformer"
          options={[
            ["", "None: send records as they came"],
            ...transformers.filter((t) => t.dataset === settings.dataset).map((t): [string, string] => [String(t.id), t.name]),
          ]}
          value={String(settings.transformer_id ?? "")}
          onChange={(id) => change({ transformer_id: Number(id) || null })}
        />
        <Input label="Zone" placeholder="All zones" value={job ? (job.zone ?? "") : zone} disabled={!!job} onChange={setZone} />
        <Protection
          protect={settings.protect ?? []}
          onChange={(protect) => change({ protect: protect.length ? protect : null })}
        />
      </fieldset>

      <fieldset class="card columns" disabled={!admin}>
        <legend>Destination</legend>
        <DestinationFields destination={destination} onChange={setDestination} />
        <div class="row wide">
          <AdminButton disabled={!destination.address || !moved} onClick={test}>
            Test destination
          </AdminButton>
          <small>Sends one test record. A new destination is also tested when you save.</small>
        </div>
        {verdict && (
          <Banner tone={verdict.valid ? "good" : "bad"}>
            {verdict.valid ? "The destination took the test." : verdict.message}
          </Banner>
        )}
      </fieldset>

      <fieldset class="card columns" disabled={!admin}>
        <legend>Delivery</legend>
        <DeliveryFields settings={settings} onChange={change} />
      </fieldset>

      <Failure error={saving.error} />
      <div class="row end">
        {!job && (
          <label class="check grow">
            <input type="checkbox" checked={settings.enabled} onChange={() => change({ enabled: !settings.enabled })} />
            Enable it now
          </label>
        )}
        <button type="submit" class="primary" disabled={!admin} aria-busy={saving.busy}>
          {job ? "Save changes" : "Create job"}
          {verdict?.valid === false && " anyway"}
        </button>
      </div>
    </form>
  );
}

function Protection({ protect, onChange }: { protect: string[]; onChange(protect: string[]): void }) {
  return (
    <fieldset class="field wide">
      <legend>Protect</legend>
      <div class="row">
        {tags.map((tag) => (
          <label key={tag} class="check">
            <input
              type="checkbox"
              checked={protect.includes(tag)}
              onChange={() => onChange(protect.includes(tag) ? protect.filter((other) => other !== tag) : [...protect, tag])}
            />
            {tag}
          </label>
        ))}
      </div>
      <small>The server refuses any SQL or setting that could let a field with one of these tags out.</small>
    </fieldset>
  );
}

function DestinationFields({ destination, onChange }: { destination: Destination; onChange(destination: Destination): void }) {
  const kind: DestinationKind = destinationKinds[destination.kind];
  const [label, example, hint] = kind.address;
  return (
    <>
      <Select
        label="Kind"
        options={Object.entries(destinationKinds).map(([name, { title }]) => [name, title])}
        value={destination.kind}
        onChange={(name) => onChange({ kind: name as Destination["kind"], address: "", values: {} })}
      />
      <div class="wide">
        <Input
          label={label}
          placeholder={example}
          hint={hint}
          required
          value={destination.address}
          onChange={(address) => onChange({ ...destination, address })}
        />
      </div>
      {kind.parameters.map(({ name, label, required, secret }) => (
        <Input
          key={name}
          label={label}
          type={secret ? "password" : "text"}
          required={required}
          placeholder={required ? "" : "Optional"}
          value={destination.values[name] ?? ""}
          onChange={(value) => onChange({ ...destination, values: { ...destination.values, [name]: value } })}
        />
      ))}
    </>
  );
}

function DeliveryFields({ settings, onChange }: { settings: JobSettings; onChange(change: Partial<JobSettings>): void }) {
  const options = settings.output_options;
  // Any output_options would take the place of logpull_options, and so of its list of fields.
  const legacy = !!settings.logpull_options;
  function setOption(key: string, value: string) {
    const entries = Object.entries({ ...options, [key]: value }).filter(([name]) => name !== key || value);
    onChange({ output_options: entries.length ? Object.fromEntries(entries) : null });
  }
  return (
    <>
      <Select
        label="Format"
        disabled={legacy}
        options={[
          ["", "NDJSON"],
          ["csv", "CSV"],
          ["parquet", "Parquet"],
        ]}
        value={options?.output_type === "ndjson" ? "" : (options?.output_type ?? "")}
        onChange={(value) => setOption("output_type", value)}
      />
      <Select
        label="Timestamps"
        disabled={legacy}
        options={[["", "The destination's default"], "rfc3339", "rfc3339ms", "rfc3339ns", "unix", "unixnano"]}
        value={options?.timestamp_format ?? ""}
        onChange={(value) => setOption("timestamp_format", value)}
      />
      <Input
        label="Upload interval, in seconds"
        type="number"
        placeholder="30"
        value={String(settings.max_upload_interval_seconds || "")}
        onChange={(seconds) => onChange({ max_upload_interval_seconds: Number(seconds) })}
      />
      <Select
        label="At a bad record"
        options={[
          ["hold", "Hold it, and go on"],
          ["halt", "Stop the job"],
        ]}
        value={settings.on_record_error}
        onChange={(on_record_error) => onChange({ on_record_error })}
      />
    </>
  );
}
