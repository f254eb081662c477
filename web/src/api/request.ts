import { tabStorage } from "../lib/storage";
import type { Notice } from "./types";

/** The token is sent as a header and never as a cookie, so no other site can make a call with it. */
export const token = tabStorage<string>("token");

/** What the page does about any call's reply. */
export const listeners = {
  unknownToken: () => {},
  /** The call succeeded, but a setting may not do what the user expects. */
  note: (_message: string) => {},
};

interface Envelope<T> {
  success: boolean;
  errors: Notice[];
  messages: Notice[];
  result: T;
}

export async function request<T>(method: string, path: string, body?: unknown): Promise<T> {
  const response = await fetch(`client/v4/${path}`, {
    method,
    headers: { Authorization: `Bearer ${token.get()}` },
    body: body === undefined ? null : JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401) {
    listeners.unknownToken();
    throw new Error("The server does not know that token.");
  }
  const envelope: Envelope<T> = await response.json().catch(() => {
    throw new Error(`The server answered with status ${response.status}.`);
  });
  if (!envelope.success) throw new Error(envelope.errors.map((error) => error.message).join("\n"));
  for (const { message } of envelope.messages) listeners.note(message);
  return envelope.result;
}
