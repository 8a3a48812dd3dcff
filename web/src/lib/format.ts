// Numbers, times and names as people read them.

export type Labels = Record<string, string>;
export type Counts = Record<string, number>;

export const number = (value: number) => value.toLocaleString("en-US");
export const plural = (count: number, noun: string, many = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : many}`;
export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
export const highest = (values: number[]) => values.reduce((a, b) => Math.max(a, b), 0);
export const words = (name: string) => name.replaceAll("_", " ").replace("gpu", "GPU");
export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const basename = (path: string) => path.replace(/^.*[/\\]/s, "");

export function duration(seconds: number) {
  if (seconds < 0.0005) return "0 ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  const [count, unit, part] =
    whole < 3570 ? [whole, "min", "s"] : [Math.round(whole / 60), "h", "min"];
  const rest = count % 60 > 0 ? ` ${count % 60} ${part}` : "";
  return `${Math.floor(count / 60)} ${unit}${rest}`;
}

export function bytes(count: number) {
  const gib = count / 2 ** 30;
  return gib >= 1 ? `${gib.toFixed(1)} GiB` : `${Math.round(count / 2 ** 20)} MiB`;
}

export const date = (at: number) =>
  new Date(at * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function ago(at: number) {
  const seconds = Date.now() / 1000 - at;
  const minutes = Math.round(Math.abs(seconds) / 60);
  if (minutes === 0) return "just now";
  const hours = Math.round(minutes / 60);
  const long = hours < 36 ? `${hours} h` : plural(Math.round(hours / 24), "day");
  const span = minutes < 60 ? `${minutes} min` : long;
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

/** "2.10" for "2.10.0+rocm7.14.0". */
export const release = (version = "") => /^\d+\.\d+/.exec(version)?.[0] ?? version;

export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** The file and classes of a test's id, and its name. Parameters may hold "::" too. */
export function splitTest(id: string): [string, string] {
  const at = id.lastIndexOf("::", id.includes("[") ? id.indexOf("[") : id.length);
  return at < 0 ? ["", id] : [id.slice(0, at), id.slice(at + 2)];
}

export const fileOfTest = (id: string) => id.split("::", 1).join("");

/** Without colour codes, and with other controls spelled out, so that none can reorder the text. */
export function printable(text: string) {
  /* eslint-disable no-control-regex */
  return text
    .replace(/\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)/g, "")
    .replaceAll("\r", "\n")
    .replace(
      /[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]/g,
      (c) => `\\u{${c.charCodeAt(0).toString(16)}}`,
    );
  /* eslint-enable no-control-regex */
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string) {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
