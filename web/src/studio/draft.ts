import { lastingStorage } from "../lib/storage";

/** Unsaved SQL, and the version that it was begun from. */
export const draftSlot = (name: string) => lastingStorage<{ sql: string; version: number }>(`draft.${name}`);
