import type { Problem } from "../api/schema";
import { capital, printable, splitTest, words } from "../lib/format";

/** An incident's own headline names one test, but its problem is named for where they all stop. */
export function headlineOf({ kind, signature, headline }: Problem) {
  const parts = /^v\d+ \w+ ?([^:]*)(?:: (.+?))?(?: < .*)?$/s.exec(signature);
  if (!parts || kind === "failure" || kind === "infra") return printable(headline);
  const [, how, where] = parts;
  const place = where?.startsWith("after ")
    ? `after ${splitTest(where.slice(6))[1]}`
    : where && `in ${where}`;
  return printable([capital(words(kind)), how && `(${how})`, place].filter(Boolean).join(" "));
}
