import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { useAction, useIsAdmin } from "../lib/hooks";
import { toast } from "./toast";

interface AdminButtonProps {
  /** If it fails, its error is shown. */
  onClick(): unknown;
  kind?: "primary" | "danger";
  disabled?: boolean;
  children: ComponentChildren;
}

/** A button for something that only an admin may do. */
export function AdminButton({ onClick, kind, disabled, children }: AdminButtonProps) {
  const admin = useIsAdmin();
  const action = useAction();
  const click = async () => {
    try {
      await onClick();
    } catch (error) {
      toast((error as Error).message, "bad");
    }
  };
  return (
    <button
      type="button"
      class={kind}
      disabled={!admin || disabled}
      aria-busy={action.busy}
      title={admin ? undefined : "This needs an admin's token"}
      onClick={() => action.busy || action.run(click)}
    >
      {children}
    </button>
  );
}

interface ChoiceProps<T extends string> {
  label: string;
  /** Each value, with what is shown for it. */
  options: Partial<Record<NoInfer<T>, ComponentChildren>>;
  value: T;
  onChange(value: NoInfer<T>): void;
}

/** Radio buttons, drawn as tabs or as one segmented control. */
export function Choice<T extends string>(props: ChoiceProps<T> & { look?: "tabs" | "segments" }) {
  const name = useId();
  return (
    <div class={props.look ?? "segments"} role="radiogroup" aria-label={props.label}>
      {(Object.keys(props.options) as T[]).map((value) => (
        <label key={value}>
          <input type="radio" name={name} checked={value === props.value} onChange={() => props.onChange(value)} />
          {props.options[value]}
        </label>
      ))}
    </div>
  );
}

interface SelectProps {
  label: string;
  options: (string | [value: string, text: string])[];
  value: string;
  onChange(value: string): void;
  disabled?: boolean;
}

export function Select({ label, options, value, onChange, disabled }: SelectProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} value={value} disabled={disabled} onChange={(event) => onChange(event.currentTarget.value)}>
        {options.map((option) => {
          const [value, text] = typeof option === "string" ? [option, option] : option;
          return (
            <option key={value} value={value}>
              {text}
            </option>
          );
        })}
      </select>
    </div>
  );
}

interface InputProps {
  label: string;
  value: string;
  onChange(value: string): void;
  type?: "text" | "password" | "number" | "datetime-local";
  hint?: string;
  placeholder?: string;
  required?: boolean;
  disabled?: boolean;
}

export function Input({ label, hint, onChange, type = "text", ...rest }: InputProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        {...rest}
        id={id}
        type={type as "text"}
        step={1}
        autocomplete={type === "password" ? "new-password" : "off"}
        spellcheck={false}
        aria-describedby={hint && `${id}-hint`}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Search({ label, value, onChange }: Pick<InputProps, "label" | "value" | "onChange">) {
  return (
    <input type="search" aria-label={label} placeholder={label} value={value} onInput={(e) => onChange(e.currentTarget.value)} />
  );
}

export const matches = (search: string, ...texts: (string | null | undefined)[]) =>
  texts.some((text) => text?.toLowerCase().includes(search.trim().toLowerCase()));

/** Cuts a long list into pages, so that drawing it takes the same time however long it is. */
export function usePages<T>(items: T[], size: number) {
  const [wanted, setPage] = useState(0);
  const page = Math.max(0, Math.min(wanted, Math.ceil(items.length / size) - 1));
  const start = page * size;
  const shown = items.slice(start, start + size);
  const pager = items.length > size && (
    <nav class="pager" aria-label="Pages">
      <span>
        {start + 1}–{start + shown.length} of {items.length}
      </span>
      <button type="button" disabled={page === 0} onClick={() => setPage(page - 1)}>
        Previous
      </button>
      <button type="button" disabled={start + size >= items.length} onClick={() => setPage(page + 1)}>
        Next
      </button>
    </nav>
  );
  return { shown, start, pager };
}
