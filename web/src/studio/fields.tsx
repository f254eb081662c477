import { useMemo, useState } from "preact/hooks";
import type { Dataset } from "../api/types";
import type { Loading } from "../lib/hooks";
import { matches, Search, Select } from "../ui/controls";
import { Badge, Empty, Loaded } from "../ui/states";
import { tagsOf } from "./language";

interface FieldsProps {
  datasets: string[];
  name: string;
  dataset: Loading<Dataset>;
  onBrowse(dataset: string): void;
  onInsert(field: string): void;
  /** Starts a query of this dataset. It is set while the SQL reads another. */
  onQuery?(): void;
}

export function Fields({ datasets, name, dataset, onBrowse, onInsert, onQuery }: FieldsProps) {
  const [search, setSearch] = useState("");
  const list = useMemo(
    () => <Loaded from={dataset}>{(data) => <FieldList dataset={data} search={search} onInsert={onInsert} />}</Loaded>,
    [dataset, search],
  );
  return (
    <aside class="fields" aria-label="Fields">
      <div class="stack">
        <Select label="Dataset" options={datasets} value={name} onChange={onBrowse} />
        {onQuery && (
          <button type="button" onClick={onQuery}>
            Start a query of this dataset
          </button>
        )}
        <Search label="Search fields and tags" value={search} onChange={setSearch} />
      </div>
      {list}
    </aside>
  );
}

/** The list is one stop for Tab, so that a hundred fields do not stand before the editor. */
function moveByArrows(event: KeyboardEvent) {
  const item = (event.target as Element).closest("li");
  const next = { ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button")?.focus();
}

function FieldList({ dataset, search, onInsert }: { dataset: Dataset; search: string; onInsert(field: string): void }) {
  const found = dataset.fields
    .map((field) => ({ ...field, tags: tagsOf(dataset, field.name) }))
    .filter((field) => matches(search, field.name, ...field.tags));
  if (found.length === 0) return <Empty title="No field matches" />;
  return (
    <ul onKeyDown={moveByArrows}>
      {found.map(({ name, type, tags }, i) => (
        <li key={name}>
          <button type="button" tabIndex={i ? -1 : 0} title={[name, type, ...tags].join(" · ")} onClick={() => onInsert(name)}>
            <code class="clip grow">{name}</code>
            {tags.length > 0 && <Badge tone="warn">{tags.length > 1 ? `${tags[0]} +${tags.length - 1}` : tags[0]}</Badge>}
            <small>{type}</small>
          </button>
        </li>
      ))}
    </ul>
  );
}
