import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Transformer, Version } from "../api/types";
import { dateTime } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { Select } from "../ui/controls";
import { ConfirmButton } from "../ui/dialog";
import { Loaded } from "../ui/states";
import { toast } from "../ui/toast";
import { Difference } from "./editor";

interface VersionsProps {
  transformer: Transformer;
  /** What is in the editor. */
  sql: string;
  onChange(): void;
}

export function Versions(props: VersionsProps) {
  const { id, version } = props.transformer;
  const versions = useLoad(() => api.versions(id), [version]);
  return <Loaded from={versions}>{(all) => <Comparison key={all.length} {...props} versions={all} />}</Loaded>;
}

function Comparison({ transformer, sql, onChange, versions }: VersionsProps & { versions: Version[] }) {
  const [from, setFrom] = useState(String((versions[1] ?? versions[0])?.id));
  const [to, setTo] = useState("");
  const texts = useLoad(
    () => Promise.all([api.sql(transformer.id, Number(from)), to ? api.sql(transformer.id, Number(to)) : undefined]),
    [from, to],
  );
  const options = versions.map((v): [string, string] => [String(v.id), `Version ${v.version} · ${dateTime(v.created_at)}`]);
  const older = versions.find((v) => String(v.id) === from)?.version;
  async function rollBack() {
    const { version } = await api.rollBack(transformer.id, Number(from));
    toast(`Version ${version} has the SQL of version ${older}`);
    onChange();
  }
  return (
    <>
      <div class="row bar">
        <Select label="Compare" options={options} value={from} onChange={setFrom} />
        <Select label="with" options={[["", "The editor"], ...options]} value={to} onChange={setTo} />
        <span class="grow" />
        <ConfirmButton
          label={`Roll back to version ${older}`}
          disabled={older === transformer.version}
          title={`Roll back to version ${older}?`}
          verb="Roll back"
          onSubmit={rollBack}
        >
          <p>
            Its SQL becomes version {transformer.version + 1}, which jobs that are not pinned take at once. No version is lost.
          </p>
        </ConfirmButton>
      </div>
      <div class="scroll">
        <Loaded from={texts}>{([before, after]) => <Difference before={before} after={after ?? sql} />}</Loaded>
      </div>
    </>
  );
}
