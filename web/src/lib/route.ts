import { useEffect, useState } from "preact/hooks";
import type { JobKey } from "../api/types";

// A page's address is the URL's fragment, which the browser never sends to the server.

type Query = Record<string, string | number | null | undefined>;

export function link(path: string, query: Query = {}): string {
  const search = new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));
  return search.size ? `#/${path}?${search}` : `#/${path}`;
}

export const jobLink = (job: JobKey, tab?: string) => link(`jobs/${job.id}${tab ? `/${tab}` : ""}`, { zone: job.zone });

export const go = (address: string) => location.assign(address);

export function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const update = () => setHash(location.hash);
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  const [path = "", search] = hash.replace(/^#\/?/, "").split("?");
  return { hash, parts: path.split("/"), query: new URLSearchParams(search) };
}
