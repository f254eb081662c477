import { createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import type { Identity } from "../api/types";
import type { Slot } from "./storage";

export const IdentityContext = createContext<Identity>({ name: "", role: "read" });
export const useIsAdmin = () => useContext(IdentityContext).role === "admin";

const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export interface Loading<T> {
  /** The last result, which stays while another is on its way. */
  data?: T;
  error?: string;
  reload(): void;
}

interface LoadOptions {
  /** Milliseconds between a result and the next load. A hidden tab does not poll. */
  every?: number;
  /** Milliseconds for which the inputs must stay the same first. */
  after?: number;
}

/** How often live pages refresh. */
export const live = { every: 2000 };

/** Loads whenever the inputs change, and ignores the replies to earlier ones. */
export function useLoad<T>(load: () => Promise<T>, inputs: unknown[], { every, after = 0 }: LoadOptions = {}): Loading<T> {
  const [state, setState] = useState<{ data?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let current = true;
    const poll = () => {
      if (current && every) timer = setTimeout(() => (document.hidden ? poll() : run()), every);
    };
    const run = () =>
      load()
        .then((data) => current && setState({ data }))
        .catch((error) => current && setState((old) => ({ ...old, error: messageOf(error) })))
        .finally(poll);
    let timer = setTimeout(run, after);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [...inputs, round]);
  return useMemo(() => ({ ...state, reload: () => setRound((n) => n + 1) }), [state]);
}

/** Tracks something that the user has asked for. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  async function run(action: () => Promise<unknown>) {
    setState({ busy: true });
    try {
      await action();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
    }
  }
  return { ...state, run };
}

export function useStored<T>(slot: Slot<T>) {
  const [value, setValue] = useState(slot.get);
  function store(next: T | undefined) {
    setValue(next);
    try {
      slot.set(next);
    } catch {
      slot.set(undefined); // over the browser's quota: a reload must not bring back an older value
    }
  }
  return [value, store] as const;
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · deliver`;
  }, [title]);
}
