// What people do about a problem.
import { useState } from "preact/hooks";

import { post } from "../api/client";
import { useAction, useGet } from "../api/load";
import type { Note, Problem } from "../api/schema";
import { printable } from "../lib/format";
import { Copy } from "../ui/controls";
import { Card, Dialog } from "../ui/layout";
import { When } from "../ui/text";
import { Field, FormDialog, valuesOf } from "./form";
import { headlineOf } from "./headline";
import { ActionError, Loaded } from "./loaded";
import { QuarantineDialog } from "./quarantine_form";

const MARK = "/api/v1/problems/{id}";

export function ProblemActions({ problem, changed }: { problem: Problem; changed: () => void }) {
  const { id } = problem;
  const [dialog, open] = useState<"issue" | "link" | "resolve" | "quarantine">();
  // Fetched ahead, because a browser lets a page copy only at the moment of a click.
  const issue = useGet("/api/v1/problems/{id}/issue", { id });
  const resolved = problem.state === "resolved";
  const close = () => {
    open(undefined);
    changed();
    issue.reload();
  };
  return (
    <>
      <Copy
        primary
        label="Copy as an issue"
        text={issue.data && `# ${issue.data.title}\n\n${issue.data.body}`}
      />
      <button onClick={() => open("issue")}>Preview</button>
      <button onClick={() => open("link")}>Link an issue</button>
      <button onClick={() => open("quarantine")}>Quarantine</button>
      <button onClick={() => open("resolve")}>{resolved ? "Reopen" : "Resolve"}</button>

      {dialog === "issue" && (
        <Dialog title="The issue, in Markdown" kind="drawer" onClose={close}>
          <Loaded of={issue}>
            {({ title, body }) => (
              <>
                <Card title="Title" tools={<Copy text={title} />}>
                  {printable(title)}
                </Card>
                <Card title="Body" tools={<Copy text={body} />}>
                  <pre class="wraps">{printable(body)}</pre>
                </Card>
              </>
            )}
          </Loaded>
        </Dialog>
      )}
      {dialog === "link" && (
        <FormDialog
          title="Link an issue"
          verb="Save"
          onClose={close}
          submit={(value) => post(MARK, { id, issue: value("issue") })}
        >
          <Field label="Address" hint="empty for none">
            <input name="issue" type="url" defaultValue={problem.issue ?? ""} />
          </Field>
        </FormDialog>
      )}
      {dialog === "resolve" && (
        <FormDialog
          title={resolved ? "Reopen the problem" : "Resolve the problem"}
          verb={resolved ? "Reopen" : "Resolve"}
          onClose={close}
          submit={(value) =>
            post(MARK, { id, resolved: !resolved, fixed_in: value("fixed"), note: value("note") })
          }
        >
          {!resolved && (
            <Field label="Fixed in ROCm" hint="optional: in earlier versions it is no regression">
              <input name="fixed" />
            </Field>
          )}
          <Field label="Note" hint="optional">
            <textarea name="note" rows={3} />
          </Field>
        </FormDialog>
      )}
      {dialog === "quarantine" && (
        <QuarantineDialog
          onClose={close}
          draft={{
            // A problem lists only its first tests, but its signature covers them all.
            tests: problem.test_count > problem.tests.length ? [] : problem.tests,
            signature: problem.signature,
            where: problem.arches.length > 0 ? { arch: problem.arches.join(", ") } : {},
            reason: headlineOf(problem),
            link: problem.issue,
          }}
        />
      )}
    </>
  );
}

export function Notes({ id, notes, changed }: { id: number; notes: Note[]; changed: () => void }) {
  const { busy, error, run } = useAction();
  return (
    <Card title="Notes">
      {notes.map(({ text, written_at }, at) => (
        <div key={at}>
          <span class="muted">
            <When at={written_at} />
          </span>
          <p class="note">{printable(text)}</p>
        </div>
      ))}
      <form
        onSubmit={(event) => {
          const form = event.currentTarget;
          const note = valuesOf(event)("note");
          run(async () => {
            await post(MARK, { id, note });
            form.reset();
            changed();
          });
        }}
      >
        <textarea
          name="note"
          rows={2}
          aria-label="New note"
          placeholder="What did you find?"
          required
        />
        <ActionError error={error} />
        <div class="tools">
          <button disabled={busy}>Add the note</button>
        </div>
      </form>
    </Card>
  );
}
