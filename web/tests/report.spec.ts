// report.html, opened from the disk.
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, type Page } from "@playwright/test";

import { card, expectAccessible, PYTHON, ROOT, test } from "./harness";

const SUITE = `
import ctypes, subprocess, sys

def test_passes(): pass
def test_fails(): assert 1 + 1 == 3

def test_child_hangs():
    code = "import threading\\ndef never_ends(): threading.Event().wait()\\nnever_ends()"
    subprocess.run([sys.executable, "-c", code])

def test_crashes(): ctypes.string_at(0)
`;

test("one file tells the whole run", async ({ page, project }) => {
  project.write("test_a.py", SUITE);
  project.write("q.yaml", "- {tests: [test_fails], reason: bad sums}");
  const options = ["--python", PYTHON, "--stall-timeout", "3s", "--retries", "0", "--jobs", "1"];
  await project.torchdog(
    1,
    "run",
    ...options,
    "--quarantine",
    "q.yaml",
    "--out",
    "out",
    "--",
    "test_a.py",
  );
  const html = readFileSync(join(project.folder, "out/report.html"), "utf8");
  project.write("report.html", html);

  await page.goto(project.report("."));
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(
    "1 hung, 1 crashed, 1 failed, 1 passed",
  );
  await expect(card(page, "Stuck thread").getByText("stuck here").locator("..")).toContainText(
    "never_ends",
  );
  await expect(card(page, "Failures")).toContainText(/test_fails.*Quarantined/);
  await expectAccessible(page);

  await page.getByRole("link", { name: "test_child_hangs" }).click();
  await page.reload();
  await expect(card(page, "Processes")).toContainText("waits for a child");
  await expect(card(page, "Tests before it").getByRole("link")).toHaveText([
    "test_fails",
    "test_passes",
  ]);
  await expect(card(page, "Reproduce it")).toContainText("test_a.py::test_child_hangs");
  await expect(card(page, "Environment")).toContainText("pytest");
  await expectAccessible(page);

  await page.goBack();
  await page.getByRole("link", { name: "test_crashes" }).click();
  await expect(card(page, "Faulting thread")).toContainText(/SIGSEGV.*string_at/);
  await page.getByRole("link", { name: "this run" }).click();
  await page.getByRole("link", { name: "test_fails" }).click();
  await expect(card(page, "Attempt 1")).toContainText("def test_fails(): assert 1 + 1 == 3");

  project.write("report.html", html.slice(0, -100));
  await page.reload();
  await expect(page.getByText("damaged or cut short")).toBeVisible();
});

const LARGE = `
import sys
from pathlib import Path
from journals import Journal, write

files = {f"test_{f}.py": [f"test_{f}.py::test_{t}" for t in range(1000)] for f in range(100)}
journal = Journal({"id": "large", "run_key": "large", "unix_time_s": 1780000000}, files)
for tests in files.values():
    journal.start_file(import_s=1)
    for test in tests:
        if test == "test_77.py::test_770":
            journal.attempt(test, "failed", 90, message="the needle")
        journal.attempt(test, "passed", 60 if test == "test_99.py::test_5" else 0.1)
journal.finish()
write(Path(sys.argv[1]), [journal])
`;

async function readLarge(page: Page) {
  const results = card(page, "Results");
  const tests = results.getByRole("link");
  await page.getByRole("link", { name: "Tests", exact: true }).click();
  await expect(results.getByRole("status")).toHaveText("100,000 tests");
  await expect(results.getByRole("row").nth(1)).toContainText(
    /flaky.*test_77.py::test_770.*the needle/,
  );

  await results.getByRole("table").evaluate((table) => table.scrollTo(0, table.scrollHeight));
  await expect(tests.last()).toHaveText("test_99.py::test_999");
  await expect(tests.last()).toBeInViewport();
  expect(await tests.count()).toBeLessThan(100);

  await results.getByRole("searchbox").fill("TEST_99.py test_5");
  await results.getByLabel("Order").selectOption("Slowest first");
  await page.reload();
  await expect(results.getByRole("status")).toHaveText("111 of 100,000 tests");
  await expect(tests.first()).toHaveText("test_99.py::test_5");

  await page.getByRole("link", { name: "Timeline" }).click();
  await expect(card(page, "Workers")).toContainText("Failing1 min 30 s");
  await expect(card(page, "Slowest files").getByRole("link").first()).toHaveText("test_77.py");
  expect(await page.locator(".span").count()).toBeLessThan(1000);
}

test("100,000 tests are all there, and few are drawn", async ({ page, project, server }) => {
  await project.finish(
    0,
    "env",
    `PYTHONPATH=${join(ROOT, "examples/demo")}`,
    PYTHON,
    "-c",
    LARGE,
    "large",
  );
  await Promise.all([
    project.torchdog(0, "report", "large"),
    project.torchdog(0, "upload", "large", ...server.to),
  ]);
  for (const url of [project.report("large"), `${server.url}/runs/large`]) {
    await page.goto(url);
    await readLarge(page);
  }
});
