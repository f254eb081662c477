import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../lib/hooks";
import { AdminButton } from "./controls";
import { Failure } from "./states";

interface DialogProps {
  title: string;
  /** The text of the button that submits. */
  verb: string;
  danger?: boolean;
  /** The dialog closes when this succeeds, unless it gives false, and shows its error if not. */
  onSubmit(): Promise<unknown>;
  children: ComponentChildren;
}

export function Dialog({ title, verb, danger, onSubmit, onClose, children }: DialogProps & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  function submit(event: Event) {
    event.preventDefault();
    if (!action.busy) action.run(async () => (await onSubmit()) === false || close());
  }
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        <Failure error={action.error} />
        <div class="row end">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button type="submit" class={danger ? "primary danger" : "primary"} aria-busy={action.busy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** An admin's button that asks before it acts. */
export function ConfirmButton({ label, disabled, ...dialog }: DialogProps & { label: string; disabled?: boolean }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <AdminButton kind={dialog.danger ? "danger" : undefined} disabled={disabled} onClick={() => setOpen(true)}>
        {label}
      </AdminButton>
      {open && <Dialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}
