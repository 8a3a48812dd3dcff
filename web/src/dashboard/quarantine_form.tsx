import { useState } from "preact/hooks";

import { post } from "../api/client";
import type { QuarantineEntry } from "../api/schema";
import { capital } from "../lib/format";
import { Dialog, Notice } from "../ui/layout";
import { Field, FormDialog, type Values } from "./form";

const DAY_S = 24 * 3600;
const USUAL_DAYS = 30;
const SCOPES = { arch: "gfx1151, gfx110X", os: "windows", torch: ">=2.11, <2.13", rocm: ">=7.14" };

/** Empty if it never expires, and undefined if it is new or has expired. */
function daysLeft({ expires_at }: Partial<QuarantineEntry>) {
  if (expires_at === null) return "";
  const days = Math.ceil(((expires_at ?? 0) - Date.now() / 1000) / DAY_S);
  return days > 0 ? String(days) : undefined;
}

function expiryOf(draft: Partial<QuarantineEntry>, days: string) {
  if (days === daysLeft(draft)) return draft.expires_at ?? undefined;
  return days ? Math.round(Date.now() / 1000 + Number(days) * DAY_S) : undefined;
}

function entryOf(draft: Partial<QuarantineEntry>, value: Values) {
  const skips = value("action") === "skip";
  const where = {
    ...draft.where,
    ...Object.fromEntries(Object.keys(SCOPES).map((key) => [key, value(key)])),
  };
  return {
    id: draft.id,
    tests: value("tests")
      .split(/\s*\n\s*/)
      .filter(Boolean),
    keywords: draft.keywords,
    signature: (!skips && value("signature")) || undefined,
    where: Object.fromEntries(Object.entries(where).filter(([, condition]) => condition)),
    action: skips ? ("skip" as const) : ("mute" as const),
    reason: value("reason"),
    link: value("link") || undefined,
    expires_at: expiryOf(draft, value("days")),
    probe_every: draft.probe_every ?? undefined,
    release_after: draft.release_after ?? undefined,
  };
}

/** A draft with an id is an entry to change. */
export function QuarantineDialog({
  draft,
  onClose,
}: {
  draft: Partial<QuarantineEntry>;
  onClose: () => void;
}) {
  const [action, setAction] = useState(draft.action === "skip" ? "skip" : "mute");
  const [warnings, setWarnings] = useState<string[]>();
  // Elsewhere than on the quarantine's own page, nothing else would show that it worked.
  const add = async (value: Values) => {
    const change = await post("/api/v1/quarantine", { entries: [entryOf(draft, value)] });
    if (change.warnings.length > 0 || location.pathname !== "/quarantine")
      setWarnings(change.warnings);
    else onClose();
  };
  if (warnings) {
    return (
      <Dialog title="Saved" onClose={onClose}>
        <p>
          The entry is in the <a href="/quarantine">quarantine</a>, and applies from the next run
          on.
        </p>
        {warnings.map((warning) => (
          <Notice key={warning}>{capital(warning)}</Notice>
        ))}
      </Dialog>
    );
  }
  return (
    <FormDialog
      title={draft.id ? "Change the entry" : "Quarantine"}
      verb={draft.id ? "Save" : "Add to the quarantine"}
      onClose={onClose}
      submit={add}
      staysOpen
    >
      <Field label="Tests" hint="one to a line, and * stands for any text">
        <textarea name="tests" class="mono" rows={3} defaultValue={draft.tests?.join("\n")} />
      </Field>
      <Field label="Action">
        <select
          name="action"
          value={action}
          onChange={(event) => setAction(event.currentTarget.value)}
        >
          <option value="mute">Mute: they run, and cannot fail the job</option>
          <option value="skip">Skip: they run only now and then, as a probe</option>
        </select>
      </Field>
      <div hidden={action === "skip"}>
        <Field label="Signature" hint="optional: any other failure still counts">
          <input name="signature" class="mono" defaultValue={draft.signature ?? ""} />
        </Field>
      </div>
      <div class="pairs">
        {Object.entries(SCOPES).map(([key, example]) => (
          <Field key={key} label={`Only on ${key}`}>
            <input
              name={key}
              placeholder={`any, or ${example}`}
              defaultValue={draft.where?.[key]}
            />
          </Field>
        ))}
      </div>
      <Field label="Reason">
        <input name="reason" defaultValue={draft.reason} required />
      </Field>
      <div class="pairs">
        <Field label="Link" hint="optional">
          <input name="link" type="url" defaultValue={draft.link ?? ""} />
        </Field>
        <Field label="Days until it expires" hint="empty for never">
          <input
            name="days"
            type="number"
            min={1}

            defaultValue={daysLeft(draft) ?? USUAL_DAYS}
          />
        </Field>
      </div>
    </FormDialog>
  );
}
