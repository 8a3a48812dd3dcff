// Dialogs that change something on the server.
import type { ComponentChildren, TargetedSubmitEvent } from "preact";

import { useAction } from "../api/load";
import { Dialog } from "../ui/layout";
import { ActionError } from "./loaded";

/** A field's text, by its name. */
export type Values = (name: string) => string;

export function valuesOf(event: TargetedSubmitEvent<HTMLFormElement>): Values {
  event.preventDefault();
  const data = new FormData(event.currentTarget);
  return (name) => ((data.get(name) as string | null) ?? "").trim();
}

interface FieldProps {
  label: string;
  hint?: string;
  children: ComponentChildren;
}

export const Field = ({ label, hint, children }: FieldProps) => (
  <label class="field">
    <span>
      {label} {hint && <span class="muted">{hint}</span>}
    </span>
    {children}
  </label>
);

interface FormProps {
  title: string;
  verb: string;
  submit: (values: Values) => Promise<unknown>;
  /** After it has been sent, or given up. */
  onClose: () => void;
  /** `submit` decides what follows. */
  staysOpen?: boolean;
  children: ComponentChildren;
}

export function FormDialog({ title, verb, submit, onClose, staysOpen, children }: FormProps) {
  const { busy, error, run } = useAction();
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        onSubmit={(event) => {
          const values = valuesOf(event);
          run(() => submit(values).then(staysOpen ? undefined : onClose));
        }}
      >
        {children}
        <ActionError error={error} />
        <div class="tools">
          <button class="primary" disabled={busy}>
            {verb}
          </button>
        </div>
      </form>
    </Dialog>
  );
}
