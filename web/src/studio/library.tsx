import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Recipe, Transformer } from "../api/types";
import { ago } from "../lib/format";
import { useIsAdmin, useLoad, useTitle } from "../lib/hooks";
import { go, link } from "../lib/route";
import { matches, Search, usePages } from "../ui/controls";
import { Dialog } from "../ui/dialog";
import { Badge, Empty, Loaded, Table } from "../ui/states";
import { draftSlot } from "./draft";

export function Library() {
  const transformers = useLoad(api.transformers, []);
  const recipes = useLoad(() => Promise.all([api.recipes(), api.datasetNames()]), []);
  const [search, setSearch] = useState("");
  useTitle("Studio");
  return (
    <main class="page">
      <div class="row">
        <h1 class="grow">Transformers</h1>
        {!!transformers.data?.length && <Search label="Search transformers" value={search} onChange={setSearch} />}
        <a class="button primary" href={link("studio/new")}>
          {draftSlot("new").get() ? "Continue your draft" : "New transformer"}
        </a>
      </div>
      <Loaded from={transformers}>
        {(all) => (
          <Transformers found={all.filter((t) => matches(search, t.name, t.description, t.dataset))} searched={all.length > 0} />
        )}
      </Loaded>
      <h2>Start from a recipe</h2>
      <Loaded from={recipes}>
        {([all, datasets]) => (
          <div class="recipes">
            {all.map((recipe) => (
              <RecipeCard key={recipe.id} recipe={recipe} ready={datasets.includes(recipe.dataset)} />
            ))}
          </div>
        )}
      </Loaded>
    </main>
  );
}

function Transformers({ found, searched }: { found: Transformer[]; searched: boolean }) {
  const { shown, pager } = usePages(found, 25);
  if (found.length === 0) {
    return (
      <div class="card">
        <Empty title={searched ? "No transformer matches" : "No transformers yet"}>
          A transformer is one SELECT that filters, redacts and reshapes a dataset's records.
        </Empty>
      </div>
    );
  }
  return (
    <>
      <div class="card flush transformers">
        <Table name="Transformers" head={["Name", "Dataset", ">Version", ">Jobs", "Changed"]}>
          {shown.map((t) => (
            <tr key={t.id}>
              <td>
                <a class="strong clip" href={link(`studio/${t.id}`)}>
                  {t.name}
                </a>
                <small class="clip">{t.description}</small>
              </td>
              <td>
                <code class="clip">{t.dataset}</code>
              </td>
              <td class="number">{t.version}</td>
              <td class="number">{t.associated_jobs?.length ?? 0}</td>
              <td>
                {ago(t.updated_at)} {draftSlot(String(t.id)).get() && <Badge tone="warn">Unsaved</Badge>}
              </td>
            </tr>
          ))}
        </Table>
      </div>
      {pager}
    </>
  );
}

function RecipeCard({ recipe, ready }: { recipe: Recipe; ready: boolean }) {
  const [asking, setAsking] = useState(false);
  const admin = useIsAdmin();
  const open = () => go(link("studio/new", { recipe: recipe.id }));
  return (
    <>
      <button type="button" class="card recipe" disabled={!ready && !admin} onClick={ready ? open : () => setAsking(true)}>
        <strong>{recipe.title}</strong>
        <span class="muted">{recipe.description}</span>
        <code>{recipe.dataset}</code>
      </button>
      {asking && (
        <Dialog
          title="Add the recipe's dataset?"
          verb="Add dataset"
          onSubmit={() => api.saveDataset(recipe.dataset, recipe.spec).then(open)}
          onClose={() => setAsking(false)}
        >
          <p>
            This recipe reads <code>{recipe.dataset}</code>, which the server does not have yet.
          </p>
          <pre class="spec">{recipe.spec}</pre>
        </Dialog>
      )}
    </>
  );
}
