// The real programs, and a page that may do nothing unexpected.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const PYTHON = process.env.TEST_PYTHON ?? "/usr/bin/python3";
const TORCHDOG = process.env.TEST_TORCHDOG ?? join(ROOT, "build/bin/torchdog");
const SERVER = process.env.TEST_TORCHDOG_SERVER ?? join(ROOT, "build/bin/torchdog-server");
const NIGHTS = "9";

/** A folder, and the processes that were started in it. */
export class Project {
  readonly folder = mkdtempSync(join(tmpdir(), "torchdog-web-"));
  private readonly running = new Map<ChildProcess, Promise<unknown>>();

  write(name: string, text: string) {
    writeFileSync(join(this.folder, name), text);
  }

  start(program: string, ...args: string[]) {
    const env = { ...process.env, XDG_CACHE_HOME: this.folder };
    const child = spawn(program, args, { cwd: this.folder, env });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => (output += text));
    }
    const ended = once(child, "close").then(([status]) => status as number | null);
    this.running.set(child, ended);
    return { child, ended, output: () => output };
  }

  /** What it printed. */
  async finish(status: number, program: string, ...args: string[]) {
    const { ended, output } = this.start(program, ...args);
    expect(await ended, output()).toBe(status);
    return output();
  }

  torchdog = (status: number, ...args: string[]) => this.finish(status, TORCHDOG, ...args);
  report = (out: string) => pathToFileURL(join(this.folder, out, "report.html")).href;

  async serve() {
    const ports = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"];
    const { child, output } = this.start(SERVER, "--data", "data", ...ports);
    const listening = /gRPC on (\S+), HTTP on (\S+)\n/;
    await expect.poll(output).toMatch(listening);
    const [, grpc = "", url = ""] = listening.exec(output()) ?? [];
    return {
      url,
      to: ["--server", grpc],
      stop: () => child.kill(),
      agent: (config: string) =>
        this.start(TORCHDOG, "agent", "--config", config, "--server", grpc),
      token: async (role: string) => {
        const said = await this.finish(
          0,
          SERVER,
          "token",
          "create",
          role,
          "--role",
          role,
          "--data",
          "data",
        );
        return /tdog_\w+/.exec(said)?.[0] ?? "";
      },
    };
  }

  async close() {
    for (const [child, ended] of [...this.running].reverse()) {
      child.kill();
      await ended;
    }
    rmSync(this.folder, { recursive: true });
  }
}

export type Server = Awaited<ReturnType<Project["serve"]>>;

async function withProject(provide: (project: Project) => Promise<void>) {
  const project = new Project();
  try {
    await provide(project);
  } finally {
    await project.close();
  }
}

/* eslint-disable no-empty-pattern -- Playwright reads a fixture's needs from its pattern. */
export const test = base.extend<{ project: Project; server: Server }, { history: Server }>({
  project: ({}, provide) => withProject(provide),
  server: async ({ project }, provide) => provide(await project.serve()),

  // The demo's made-up nightlies. Tests share them, so each changes only what no other reads.
  history: [
    ({}, provide) =>
      withProject(async (project) => {
        const server = await project.serve();
        await project.finish(0, PYTHON, join(ROOT, "examples/demo/history.py"), "nights", NIGHTS);
        await project.finish(0, "sh", "-c", '"$0" upload "$@" nights/*', TORCHDOG, ...server.to);
        await provide(server);
      }),
    { scope: "worker" },
  ],

  page: async ({ page }, provide) => {
    const surprises: string[] = [];
    page.on("pageerror", (error) => surprises.push(error.message));
    page.on("console", (message) => {
      // Refusals by the server are logged too, and some tests ask for them.
      const text = message.text();
      if (message.type() === "error" && !text.startsWith("Failed to load")) surprises.push(text);
    });
    page.on("request", (request) => {
      if (!/^(http:\/\/127\.0\.0\.1:|file:.*report\.html|data:)/.test(request.url())) {
        surprises.push(request.url());
      }
    });
    await provide(page);
    expect(surprises).toEqual([]);
  },
});

export const card = (page: Page, name: string | RegExp) =>
  page.getByRole("region", { name, exact: true });

export async function expectAccessible(page: Page) {
  await expect(page.getByRole("heading", { level: 1 })).toBeAttached();
  await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
  // The other mode opens a second page, which doubles the time.
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
  expect.soft(found, page.url()).toEqual([]);
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  expect.soft(overflow, `${page.url()} is too wide`).toBeLessThanOrEqual(0);
}
