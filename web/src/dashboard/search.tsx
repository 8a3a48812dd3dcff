// Finds problems, tests, runs and runners from any page.
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

import { get } from "../api/client";
import { useLoad } from "../api/load";
import { href, navigate } from "../lib/route";
import { Dialog } from "../ui/layout";
import { TestName } from "../ui/text";
import { headlineOf } from "./headline";
import { links } from "./links";
import { ActionError } from "./loaded";

interface Hit {
  kind: string;
  name: ComponentChildren;
  to: string;
}

const PAUSE_MS = 120;

async function find(text: string): Promise<Hit[]> {
  const [{ problems }, { tests, runs }, { runners }] = await Promise.all([
    get("/api/v1/problems", { search: text, limit: 5 }),
    get("/api/v1/search", { text }),
    get("/api/v1/runners", { limit: 1000 }),
  ]);
  return [
    ...problems.map((problem) => ({
      kind: "Problem",
      name: headlineOf(problem),
      to: links.problem(problem.id),
    })),
    ...tests.map((id) => ({ kind: "Test", name: <TestName id={id} />, to: links.test(id) })),
    ...runs.map((key) => ({ kind: "Run", name: key, to: links.run(key) })),
    ...runners
      .filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()))
      .map(({ name }) => ({ kind: "Runner", name, to: href("/runners", { q: name }) })),
  ];
}

export function Search({ onClose }: { onClose: () => void }) {
  const [typed, setTyped] = useState("");
  const [text, setText] = useState("");
  const [chosen, choose] = useState(0);
  useEffect(() => {
    const timer = setTimeout(() => setText(typed.trim()), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useEffect(
    () => document.getElementById(`hit-${chosen}`)?.scrollIntoView({ block: "nearest" }),
    [chosen],
  );
  const { data, error } = useLoad(
    text ? `search ${text}` : null,
    async () => ({ text, hits: await find(text) }),
    { keep: true },
  );
  const hits = text ? (data?.hits ?? []) : [];

  const go = (hit?: Hit) => {
    if (!hit) return;
    onClose();
    navigate(hit.to);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter") go(data?.text === typed.trim() ? hits[chosen] : undefined);
    else if (event.key === "ArrowDown") choose(Math.max(Math.min(chosen + 1, hits.length - 1), 0));
    else if (event.key === "ArrowUp") choose(Math.max(chosen - 1, 0));
    else return;
    event.preventDefault();
  };
  return (
    <Dialog title="Search" kind="palette" onClose={onClose}>
      <input
        role="combobox"
        aria-label="Search"
        aria-controls="hits"
        aria-expanded={hits.length > 0}
        aria-activedescendant={hits[chosen] && `hit-${chosen}`}
        placeholder="Search problems, tests, runs and runners"
        spellcheck={false}
        onKeyDown={onKeyDown}
        onInput={(event) => {
          setTyped(event.currentTarget.value);
          choose(0);
        }}
      />
      <ul id="hits" role="listbox" aria-label="Found" hidden={hits.length === 0}>
        {hits.map((hit, at) => (
          <li
            key={hit.to}
            id={`hit-${at}`}
            role="option"
            aria-selected={at === chosen}
            onClick={() => go(hit)}
          >
            <span class="muted">{hit.kind}</span>
            <span>{hit.name}</span>
          </li>
        ))}
      </ul>
      <ActionError error={error} />
      {text && data?.hits.length === 0 && <p class="padded muted">Nothing has that name.</p>}
    </Dialog>
  );
}
