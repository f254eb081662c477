import { useEffect, useState } from "preact/hooks";
import { api } from "./api/calls";
import { listeners, token } from "./api/request";
import type { Identity } from "./api/types";
import { JobForm } from "./jobs/form";
import { JobList } from "./jobs/list";
import { JobPage } from "./jobs/page";
import { IdentityContext, useAction, useStored, useTitle } from "./lib/hooks";
import { link, useRoute } from "./lib/route";
import { lastingStorage } from "./lib/storage";
import { Library } from "./studio/library";
import { StudioPage } from "./studio/page";
import { Input } from "./ui/controls";
import { Badge, Empty, Failure, Spinner } from "./ui/states";
import { Toaster, toast } from "./ui/toast";

/** Takes the token out of a link such as /#token=SECRET, and so out of the address bar. */
function takeLinkedToken(): boolean {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!linked) return false;
  token.set(linked);
  history.replaceState(null, "", link("jobs"));
  return true;
}

export function App() {
  const [identity, setIdentity] = useState<Identity | null>();
  const check = useAction();
  const signIn = () =>
    check.run(async () => {
      setIdentity(null);
      if (token.get()) setIdentity(await api.identity());
    });
  useEffect(() => {
    takeLinkedToken();
    signIn();
    addEventListener("hashchange", () => takeLinkedToken() && signIn());
    listeners.unknownToken = () => {
      token.set(undefined);
      setIdentity(null);
    };
    listeners.note = (message) => toast(message, "info");
  }, []);
  const theme = useTheme();

  if (identity === undefined || check.busy) return <Spinner />;
  if (identity === null) return <SignIn error={check.error} onToken={signIn} />;
  function signOut() {
    sessionStorage.clear();
    setIdentity(null);
  }
  return (
    <IdentityContext.Provider value={identity}>
      <header class="top">
        <Brand />
        <Navigation />
        <span class="muted">{identity.name}</span>
        {identity.role === "read" && <Badge>Read only</Badge>}
        <button type="button" class="quiet" onClick={theme.toggle}>
          {theme.other === "dark" ? "Dark" : "Light"} theme
        </button>
        <button type="button" class="quiet" onClick={signOut}>
          Sign out
        </button>
      </header>
      <Page />
      <Toaster />
    </IdentityContext.Provider>
  );
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function useTheme() {
  const [chosen, choose] = useStored(lastingStorage<"light" | "dark">("theme"));
  const [dark, setDark] = useState(systemIsDark.matches);
  useEffect(() => systemIsDark.addEventListener("change", (event) => setDark(event.matches)), []);
  const theme = chosen ?? (dark ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  const other = theme === "dark" ? "light" : "dark";
  return { other, toggle: () => choose(other) };
}

const Brand = () => (
  <a class="brand" href={link("jobs")}>
    <img src="studio/icon.svg" alt="" width={24} height={24} />
    deliver
  </a>
);

function Navigation() {
  const section = useRoute().parts[0] || "jobs";
  return (
    <nav aria-label="Main">
      {Object.entries({ jobs: "Jobs", studio: "Studio" }).map(([path, title]) => (
        <a key={path} href={link(path)} aria-current={path === section ? "page" : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}

function Page() {
  const { hash, parts, query } = useRoute();
  const [section, item, tab] = parts;
  const id = Number(item);
  if (!section || (section === "jobs" && !item)) return <JobList />;
  if (section === "jobs" && item === "new") return <JobForm transformerID={Number(query.get("transformer")) || undefined} />;
  if (section === "jobs" && id) return <JobPage key={id} at={{ id, zone: query.get("zone") }} tab={tab} />;
  if (section === "studio" && !item) return <Library />;
  if (section === "studio" && (id || item === "new")) return <StudioPage key={hash} id={id || undefined} query={query} />;
  return (
    <main class="page">
      <Empty title="There is no such page">
        <a href={link("jobs")}>Go to the jobs</a>
      </Empty>
    </main>
  );
}

function SignIn({ error, onToken }: { error?: string; onToken(): void }) {
  const [typed, setTyped] = useState("");
  useTitle("Sign in");
  function submit(event: Event) {
    event.preventDefault();
    token.set(typed.trim());
    onToken();
  }
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <Brand />
        <h1>Sign in</h1>
        <Input label="Token" type="password" required value={typed} onChange={setTyped} />
        <Failure error={error} />
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="muted">
          The admin token is <code>DELIVER_TOKEN</code>, or else is in the file <code>admin-token</code> in the server's data
          folder. It is kept only until you close this tab.
        </p>
      </form>
    </main>
  );
}
