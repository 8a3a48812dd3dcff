// The boxes that pages are made of.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { number } from "../lib/format";
import { Icon } from "./icon";

interface Parent {
  children?: ComponentChildren;
}

interface CardProps extends Parent {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  /** Its contents reach its edges, as a table's do. */
  flush?: boolean;
}

export const Card = ({ title, note, tools, flush, children }: CardProps) => (
  <section class="card" aria-label={title}>
    <header>
      <h2>{title}</h2>
      {note !== undefined && <span class="muted">{note}</span>}
      {tools && <div class="tools">{tools}</div>}
    </header>
    <div class={flush ? "flush" : "padded"}>{children}</div>
  </section>
);

interface HeadingProps extends Parent {
  above?: ComponentChildren;
  title: ComponentChildren;
  tools?: ComponentChildren;
}

export const Heading = ({ above, title, tools, children }: HeadingProps) => (
  <div class="heading">
    <div>
      {above && <div class="line muted">{above}</div>}
      <h1>{title}</h1>
      {children}
    </div>
    {tools && <div class="tools">{tools}</div>}
  </div>
);

export const Empty = ({ title, children }: Parent & { title: string }) => (
  <div class="empty">
    <strong>{title}</strong>
    {children}
  </div>
);

export const Notice = ({ children }: Parent) => (
  <p class="notice">
    <Icon name="warning" />
    <span>{children}</span>
  </p>
);

/** What is too wide for the page scrolls by itself, with the keyboard too. */
export const Scroller = ({ children }: Parent) => (
  <div class="scroller" tabIndex={0}>
    {children}
  </div>
);

interface TableProps extends Parent {
  /** One that begins with '#' is over numbers. */
  heads: string[];
  /** On a narrow screen it scrolls, unless it keeps only two columns or stacks each row's cells. */
  narrow?: "two-columns" | "stacks";
}

export const Table = ({ heads, narrow, children }: TableProps) => (
  <Scroller>
    <table class={narrow}>
      <thead>
        <tr>
          {heads.map((head) => (
            <th key={head} class={head.startsWith("#") ? "right" : undefined}>
              {head.replace(/^#/, "")}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  </Scroller>
);

/** Names and values. Those without a value are left out. */
export const Facts = ({ of }: { of: [string, ComponentChildren][] }) => (
  <dl class="facts">
    {of
      .filter(([, value]) => Boolean(value))
      .map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
  </dl>
);

interface Tab {
  name: string;
  href: string;
  current: boolean;
  count?: number;
}

export const Tabs = ({ label, tabs }: { label: string; tabs: Tab[] }) => (
  <nav class="tabs" aria-label={label}>
    {tabs.map(({ name, href, current, count }) => (
      <a key={name} href={href} aria-current={current ? "page" : undefined}>
        {name}
        {count !== undefined && <span class="count">{number(count)}</span>}
      </a>
    ))}
  </nav>
);

/** Its contents are drawn only once it is open. */
export function Fold(props: Parent & { summary: ComponentChildren; open?: boolean }) {
  const [open, setOpen] = useState(props.open ?? false);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {open && props.children}
    </details>
  );
}

const AT_A_TIME = 200;

/** The first few of a list, and a button for more, if there are any. */
export function useFirst<T>(items: T[], few: number) {
  const [count, setCount] = useState(few);
  const button = items.length > count && (
    <button class="more" onClick={() => setCount(count + AT_A_TIME)}>
      Show {Math.min(items.length - count, AT_A_TIME)} more
    </button>
  );
  return [items.slice(0, count), button] as const;
}

interface DialogProps extends Parent {
  title: string;
  onClose: () => void;
  kind?: "drawer" | "palette";
}

export function Dialog({ title, onClose, kind, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    ref.current?.showModal();
    ref.current?.querySelector<HTMLElement>("input, textarea")?.focus();
    // The browser gives the focus back only if the dialog is closed, and not if it is removed.
    return () => queueMicrotask(() => opener?.focus({ preventScroll: true }));
  }, []);
  const close = () => ref.current?.close();
  return (
    <dialog
      ref={ref}
      class={kind}
      aria-label={title}
      onClose={onClose}
      onMouseDown={(event) => event.target === ref.current && close()}
    >
      <div>
        {kind !== "palette" && (
          <header>
            <h2>{title}</h2>
            <button class="quiet" aria-label="Close" onClick={close}>
              <Icon name="failed" />
            </button>
          </header>
        )}
        {children}
      </div>
    </dialog>
  );
}
