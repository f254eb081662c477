import type { ComponentChildren } from "preact";
import type { Loading } from "../lib/hooks";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Banner({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <div class={`banner ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export const Failure = ({ error }: { error?: string | null }) => (error ? <Banner tone="bad">{error}</Banner> : null);

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export const Spinner = () => <div class="spinner" role="status" aria-label="Loading" />;

/** Shows a load's result once there is one, and its error above whatever it last gave. */
export function Loaded<T>({ from, children }: { from: Loading<T>; children: (data: T) => ComponentChildren }) {
  return (
    <>
      {from.error && (
        <Banner tone="bad">
          <span>{from.error}</span>
          <button type="button" onClick={from.reload}>
            Try again
          </button>
        </Banner>
      )}
      {from.data === undefined ? !from.error && <Spinner /> : children(from.data)}
    </>
  );
}

export function Stat({ label, value, note, tone = "plain" }: { label: string; value: string; note?: string; tone?: Tone }) {
  return (
    <div class={`stat ${tone}`}>
      <dt>{label}</dt>
      <dd>{value}</dd>
      {note && <dd class="note">{note}</dd>}
    </div>
  );
}

/** A heading that starts with ">" is that of a column of numbers. */
export function Table({ name, head, children }: { name: string; head: string[]; children: ComponentChildren }) {
  return (
    <table aria-label={name}>
      <thead>
        <tr>
          {head.map((title) => (
            <th key={title} scope="col" class={title.startsWith(">") ? "number" : ""}>
              {title.replace(/^>/, "")}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}
