import { capital, words } from "../lib/format";
import { type Mark, markOfKind, MARKS, type Outcome, OUTCOMES } from "../lib/marks";

const SHAPES = {
  passed: "M3.5 8.5l3 3 6-7",
  failed: "M4 4l8 8M12 4l-8 8",
  hang: "M4 2.5h8M4 13.5h8M5 2.5c0 4 6 7 6 11M11 2.5c0 4-6 7-6 11",
  crash: "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z",
  incomplete: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM4.2 11.8l7.6-7.6",
  flaky: "M2 9c2-5 4-4 6-1s4 4 6-1",
  excused: "M2.5 6v4h2.5l3 2.5v-9L5 6zM11 6.5l3 3M14 6.5l-3 3",
  running: "M5 3l8 5-8 5z",
  waiting: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM8 5v3l2 1.5",
  not_run: "M4.5 8h7",
  skipped: "M3.5 4l4 4-4 4M8.5 4l4 4-4 4",
  copy: "M5.5 5.5h8v8h-8zM2.5 10.5v-8h8",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5l3 3",
  theme: "M13.5 9.5A6 6 0 016.5 2.5a5.8 5.8 0 107 7z",
  external: "M6 3.5H3v9.5h9.5v-3M9 2.5h4.5V7M13.5 2.5l-6 6",
  arrow: "M3 8h10M9 4l4 4-4 4",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
};

export const Icon = ({ name }: { name: keyof typeof SHAPES }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={SHAPES[name]} />
  </svg>
);

export const Logo = () => (
  <svg class="logo" viewBox="0 0 32 32" aria-hidden="true">
    <rect width="32" height="32" rx="8" />
    <path d="M5 17h5l3-8 4 14 2.5-6H27" />
  </svg>
);

export const Badge = ({ mark, children }: { mark: Mark; children?: string }) => (
  <span class={`badge ${mark}`}>
    <Icon name={mark} />
    {children ?? MARKS[mark]}
  </span>
);

export const KindBadge = ({ kind = "failure" }: { kind?: string }) => (
  <Badge mark={markOfKind(kind)}>{capital(words(kind))}</Badge>
);

/** Quieter than a badge, for long lists. */
export const OutcomeText = ({ outcome }: { outcome: Outcome }) => (
  <span class={`state ${OUTCOMES[outcome]}`}>
    <Icon name={OUTCOMES[outcome]} />
    {words(outcome)}
  </span>
);

export const Legend = ({ marks }: { marks: Mark[] }) => (
  <ul class="legend" aria-label="Legend">
    {marks.map((mark) => (
      <li key={mark}>
        <span class={`square ${mark}`}>
          <Icon name={mark} />
        </span>
        {MARKS[mark]}
      </li>
    ))}
  </ul>
);
