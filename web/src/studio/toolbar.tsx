import { useEffect, useState } from "preact/hooks";
import { api } from "../api/calls";
import type { JobKey, Recipe, Transformer } from "../api/types";
import { plural } from "../lib/format";
import { useIsAdmin } from "../lib/hooks";
import { go, jobLink, link } from "../lib/route";
import { AdminButton, Input } from "../ui/controls";
import { ConfirmButton, Dialog } from "../ui/dialog";
import { Badge, Banner } from "../ui/states";
import { toast } from "../ui/toast";

interface ToolbarProps {
  transformer?: Transformer;
  recipe?: Recipe;
  /** The job whose held records were opened. */
  heldBy?: JobKey;
  sql: string;
  broken: boolean;
  /** The version that the unsaved SQL was begun from, if there is any. */
  draftOf?: number;
  onDiscard(): void;
  onChange(): void;
}

export function Toolbar(props: ToolbarProps) {
  const { transformer, recipe, heldBy, broken, draftOf, onDiscard } = props;
  const [dialog, setDialog] = useState<"save" | "rename">();
  const unsaved = draftOf !== undefined;
  const savable = useIsAdmin() && !broken && (unsaved || !transformer);
  useEffect(() => {
    function saveOnKey(event: KeyboardEvent) {
      if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      if (savable) setDialog("save");
    }
    addEventListener("keydown", saveOnKey);
    return () => removeEventListener("keydown", saveOnKey);
  }, [savable]);
  return (
    <div class="toolbar row">
      <a class="crumb" href={link("studio")}>
        Transformers
      </a>
      <h1 class="clip">{transformer?.name ?? recipe?.title ?? "New transformer"}</h1>
      {transformer && <Badge>Version {transformer.version}</Badge>}
      {unsaved && <Badge tone="warn">Unsaved</Badge>}
      <span class="grow" />
      {heldBy && <a href={jobLink(heldBy, "held")}>Back to the held records</a>}
      {unsaved && (
        <button type="button" class="quiet" title="Undo in the editor brings them back" onClick={onDiscard}>
          Discard changes
        </button>
      )}
      {transformer && <AdminButton onClick={() => setDialog("rename")}>Rename</AdminButton>}
      {transformer && (
        <ConfirmButton
          label="Delete"
          danger
          title={`Delete ${transformer.name}?`}
          verb="Delete transformer"
          onSubmit={async () => {
            await api.deleteTransformer(transformer.id);
            onDiscard();
            go(link("studio"));
          }}
        >
          <p>All its versions go with it. It must first be detached from every job.</p>
        </ConfirmButton>
      )}
      <AdminButton kind="primary" disabled={!savable} onClick={() => setDialog("save")}>
        Save
      </AdminButton>
      {dialog && <SaveDialog {...props} rename={dialog === "rename"} onClose={() => setDialog(undefined)} />}
    </div>
  );
}

function SaveDialog(props: ToolbarProps & { rename: boolean; onClose(): void }) {
  const { transformer, recipe, sql, draftOf, rename } = props;
  const [name, setName] = useState(transformer?.name ?? recipe?.id ?? "");
  const [description, setDescription] = useState(transformer?.description ?? recipe?.title ?? "");
  const jobs = transformer?.associated_jobs?.length ?? 0;
  useEffect(props.onChange, []); // to learn of a version that someone else has saved meanwhile
  async function save() {
    const saved = await api.saveTransformer(transformer?.id, { name, description, ...(rename ? {} : { code: sql }) });
    toast(rename ? "Renamed" : `Saved as version ${saved.version}`);
    if (transformer) return props.onChange();
    props.onDiscard();
    go(link(`studio/${saved.id}`));
  }
  const verb = rename ? "Rename" : `Save as version ${(transformer?.version ?? 0) + 1}`;
  return (
    <Dialog title={rename ? "Rename" : "Save"} verb={verb} onSubmit={save} onClose={props.onClose}>
      <Input label="Name" required value={name} onChange={setName} />
      <Input label="Description" placeholder="Optional" value={description} onChange={setDescription} />
      {!rename && jobs > 0 && (
        <Banner tone="info">Used by {plural(jobs, "job")}. Any that is not pinned takes this SQL at once.</Banner>
      )}
      {!rename && transformer && draftOf !== transformer.version && (
        <Banner tone="warn">
          Your changes began at version {draftOf}, and version {transformer.version} has been saved since. Compare them under
          Versions.
        </Banner>
      )}
    </Dialog>
  );
}
