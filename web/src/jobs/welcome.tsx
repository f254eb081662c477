import { api } from "../api/calls";
import { live, useIsAdmin, useLoad } from "../lib/hooks";
import { go, link } from "../lib/route";
import { AdminButton } from "../ui/controls";
import { Badge } from "../ui/states";
import { toast } from "../ui/toast";

const firstRecord = { ClientIP: "203.0.113.7", ClientRequestHost: "example.com", EdgeResponseStatus: 200 };

/** The command that pushes a record. It names the token's variable, since screens get shared. */
export function PushCommand({ dataset = "http_requests", zone }: { dataset?: string; zone?: string | null }) {
  const url = new URL(`ingest/${encodeURIComponent(dataset)}`, location.href);
  if (zone) url.searchParams.set("zone", zone);
  const body = dataset === "http_requests" ? `-d '${JSON.stringify(firstRecord)}'` : "--data-binary @records.ndjson";
  const command = `curl '${url}' \\\n  -H "Authorization: Bearer $DELIVER_TOKEN" \\\n  ${body}`;
  return (
    <div class="command">
      <pre>{command}</pre>
      {isSecureContext && (
        <button type="button" onClick={() => navigator.clipboard.writeText(command).then(() => toast("Copied"))}>
          Copy
        </button>
      )}
    </div>
  );
}

export function Welcome() {
  const admin = useIsAdmin();
  const hasRecord = async () => admin && (await api.trySQL("SELECT RayID FROM http_requests", { recent: 1 })).totals.read > 0;
  const arrived = useLoad(hasRecord, [], live).data;
  const transformer = useLoad(api.transformers, []).data?.[0];
  return (
    <div class="welcome stack">
      <h1>Welcome to deliver</h1>
      <p class="muted">Logs come in, your SQL filters and redacts them, and a job delivers the result. There are no jobs yet.</p>
      <ol>
        <li class="card stack">
          <div class="row">
            <h2 class="grow">Push a record</h2>
            {admin && (arrived ? <Badge tone="good">A record has arrived</Badge> : <Badge>Waiting for a record…</Badge>)}
          </div>
          <p class="muted">
            Set <code>DELIVER_TOKEN</code> to an admin or ingest token, and run:
          </p>
          <PushCommand />
        </li>
        <li class="card stack">
          <div class="row">
            <h2 class="grow">Shape it with SQL</h2>
            {transformer && <Badge tone="good">A transformer is saved</Badge>}
          </div>
          <p class="muted">Drop what you do not need and mask what must not leave, with a live preview. This step is optional.</p>
          <div class="row">
            <a class="button" href={link("studio/new")}>
              Write a transformer
            </a>
            <a href={link("studio")}>or start from a recipe</a>
          </div>
        </li>
        <li class="card stack">
          <h2>Deliver it</h2>
          <p class="muted">A job sends what arrives from the moment it is enabled to a folder, a bucket or a log service.</p>
          <div class="row">
            <AdminButton kind="primary" onClick={() => go(link("jobs/new", { transformer: transformer?.id }))}>
              Create your first job
            </AdminButton>
          </div>
        </li>
      </ol>
    </div>
  );
}
