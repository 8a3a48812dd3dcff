// Calls to the server. Routes and their types come from docs/openapi.json.
import { createStore } from "../lib/store";
import type { paths } from "./schema";

type Routes<Verb extends "get" | "post"> = {
  [
    Path in keyof paths as paths[Path] extends Record<Verb, object> ? Path : never
  ]: paths[Path][Verb];
};
type Part<Of, Name extends string> =
  Of extends Partial<Record<Name, infer Fields>>
    ? [NonNullable<Fields>] extends [never]
      ? object
      : NonNullable<Fields>
    : object;
type Json<Of> = Part<Part<Of, "content">, "application/json">;
type ReplyOf<Route> = Route extends { responses: { 200: infer Ok } } ? Json<Ok> : never;
type FieldsOf<Route> = Part<Part<Route, "parameters">, "path"> &
  Part<Part<Route, "parameters">, "query"> &
  Json<Part<Route, "requestBody">>;

export type Question = keyof Routes<"get">;
export type Fields<Path extends Question> = FieldsOf<Routes<"get">[Path]>;
export type Reply<Path extends Question> = ReplyOf<Routes<"get">[Path]>;

export class Refusal extends Error {
  /** `status` is 0 if the server could not be reached. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const TOKEN = "torchdog-token";
export const storedToken = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
export const needsSignIn = createStore(false);

/** Loads the page again, so that nothing that the last token read is left in it. */
export function changeToken(token: string | null, remember = false) {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
  if (token) (remember ? localStorage : sessionStorage).setItem(TOKEN, token);
  location.reload();
}

async function call(url: string, token: string | null, body?: string): Promise<unknown> {
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  if (body) headers.set("Content-Type", "application/json");
  const response = await fetch(url, { method: body ? "POST" : "GET", headers, body }).catch(() => {
    throw new Refusal(0, "The server cannot be reached.");
  });
  if (response.ok) return response.json();
  if (response.status === 401) needsSignIn.set(true);
  // A proxy's errors are not JSON.
  const { error } = (await response.json().catch(() => ({}))) as { error?: string };
  throw new Refusal(response.status, error ?? `The server answered with ${response.status}.`);
}

/** Puts the fields that a route names into it, and returns the others. */
function fill(route: string, fields: object) {
  const rest = new Map(Object.entries(fields).filter(([, value]) => value !== undefined));
  const path = route.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = encodeURIComponent(String(rest.get(name)));
    rest.delete(name);
    return value;
  });
  return { path, rest };
}

export function urlOf(route: string, fields: object) {
  const { path, rest } = fill(route, fields);
  const query = new URLSearchParams([...rest].map(([name, value]) => [name, String(value)]));
  return rest.size > 0 ? `${path}?${query.toString()}` : path;
}

export const get = <Path extends Question>(route: Path, fields: Fields<Path>) =>
  call(urlOf(route, fields), storedToken()) as Promise<Reply<Path>>;

/** Up to `most` pages of a list. */
export async function getPages<Path extends Question>(
  route: Path,
  fields: Fields<Path>,
  most = Infinity,
) {
  const pages: Reply<Path>[] = [];
  let cursor: string | undefined;
  do {
    const page = await get(route, { ...fields, cursor });
    pages.push(page);
    cursor = (page as { next?: string | null }).next ?? undefined;
  } while (cursor && pages.length < most);
  return { pages, more: cursor !== undefined };
}

export function post<Path extends keyof Routes<"post">>(
  route: Path,
  fields: FieldsOf<Routes<"post">[Path]>,
) {
  const { path, rest } = fill(route, fields);
  return call(path, storedToken(), JSON.stringify(Object.fromEntries(rest))) as Promise<
    ReplyOf<Routes<"post">[Path]>
  >;
}

/** Throws a Refusal unless the server takes the token. */
export const tryToken = (token: string) => call("/api/v1/variants?limit=1", token);
