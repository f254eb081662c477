export interface Slot<T> {
  get(): T | undefined;
  /** Undefined empties the slot. */
  set(value: T | undefined): void;
}

function slot<T>(storage: Storage, name: string): Slot<T> {
  const key = `deliver.v1.${name}`;
  return {
    get: () => JSON.parse(storage.getItem(key) ?? "null") ?? undefined,
    set: (value) => (value === undefined ? storage.removeItem(key) : storage.setItem(key, JSON.stringify(value))),
  };
}

/** Survives a reload, and goes with the tab: for the token, and for records. */
export const tabStorage = <T>(name: string) => slot<T>(sessionStorage, name);

/** Survives the browser: for SQL and preferences. */
export const lastingStorage = <T>(name: string) => slot<T>(localStorage, name);
