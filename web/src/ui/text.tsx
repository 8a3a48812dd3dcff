// Users' text, which is only ever put into the page as text.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { ago, date, type Labels, printable, release, splitTest } from "../lib/format";
import { Icon } from "./icon";

export function TestName({ id }: { id: string }) {
  const [place, name] = splitTest(printable(id));
  return (
    <span class="test">
      {place && <span class="place">{place}::</span>}
      <wbr />
      <span class="name">{name}</span>
    </span>
  );
}

export const When = ({ at }: { at: number }) => <time title={date(at)}>{ago(at)}</time>;

/** Anything but a web address stays text. */
export const External = ({ to, children }: { to: string; children?: ComponentChildren }) =>
  /^https?:\/\//i.test(to) ? (
    <a href={to} target="_blank" rel="noreferrer">
      {children ?? to.replace(/^https?:\/\/(github\.com\/)?/i, "")} <Icon name="external" />
    </a>
  ) : (
    <span>{to}</span>
  );

const FIRST_LABELS = ["arch", "os", "torch", "rocm", "cuda", "python", "suite", "config"];

export function Chips({ labels }: { labels: Labels }) {
  const place = (key: string) => (FIRST_LABELS.includes(key) ? FIRST_LABELS.indexOf(key) : 99);
  return (
    <ul class="chips">
      {Object.entries(labels)
        .filter(([, value]) => value)
        .sort(([a], [b]) => place(a) - place(b))
        .map(([key, value]) => (
          <li key={key}>
            <span class="muted">{key}</span> {value}
          </li>
        ))}
    </ul>
  );
}

/** "gfx1151 · windows · torch 2.10" */
export const variantName = ({ arch, os, torch }: Labels) =>
  [arch, os, torch && `torch ${release(torch)}`].filter(Boolean).join(" · ") || "any machine";

/** It opens at its end, where a log or a traceback says the most. */
export function Log({ text }: { text: string }) {
  const ref = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => ref.current?.scrollTo(0, ref.current.scrollHeight), [text]);
  return (
    <pre ref={ref} class="log" tabIndex={0}>
      {printable(text).trimEnd()}
    </pre>
  );
}
