// Markup in every text that a test controls, from real pytest to both kinds of page.
import { expect, type Page } from "@playwright/test";

import { card, PYTHON, test } from "./harness";

const MARKUP = `</script><!--<script><img src=x onerror="document.title='run'">`;
const KEY = `<b>a/b?c#d%e`;
const SUITE = `
import threading, pytest

MARKUP = ${JSON.stringify(MARKUP)}

def wait(): threading.Event().wait()
wait.__code__ = wait.__code__.replace(co_name=MARKUP, co_filename=MARKUP)

@pytest.mark.parametrize("text", [MARKUP])
def test_fails(text):
    print(text, "\\x1b[31mred\\x1b[0m \\u202e")
    raise ValueError(text)

def test_é_1(): pass
def test_é_2(): pass

@pytest.mark.parametrize("text", [MARKUP])
def test_hangs(text):
    print(text)
    wait()
`;

async function expectOnlyText(page: Page, where: string) {
  await expect(card(page, where)).toContainText(MARKUP);
  await expect(page.locator("#root :is(img, script, b)")).toHaveCount(0);
  await expect(page).toHaveTitle(/torchdog$/);
}

async function readRun(page: Page) {
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(KEY);
  await expect(page.getByText(`config ${MARKUP}`)).toBeVisible();
  await expectOnlyText(page, "Incidents");
  await card(page, "Failures").getByRole("link", { name: "test_fails" }).click();
  await expectOnlyText(page, "Attempt 1");
  await expect(card(page, "Attempt 1")).toContainText("red \\u{202e}");
  await page.keyboard.press("Escape");

  await page.getByRole("link", { name: "Tests", exact: true }).click();
  await expectOnlyText(page, "Results");
  await expect(card(page, "Results").getByRole("link", { name: "é" })).toHaveText([
    /::test_é_1$/,
    /::test_é_2$/,
  ]);
  await page.getByRole("link", { name: "Overview" }).click();
  await card(page, "Incidents").getByRole("link", { name: "test_hangs" }).click();
  for (const where of ["Stuck thread", "Last output", "Details"]) await expectOnlyText(page, where);
}

test("markup stays text", async ({ page, project, server }) => {
  project.write("test_hostile.py", SUITE);
  const options = ["--python", PYTHON, "--out", "out", "--stall-timeout", "3s", "--retries", "0"];
  await project.torchdog(
    1,
    "run",
    ...options,
    ...server.to,
    "--run",
    KEY,
    "--label",
    `config=${MARKUP}`,
    "--",
    "test_hostile.py",
  );

  await page.goto(project.report("out"));
  await readRun(page);

  await page.goto(`${server.url}/runs`);
  await page.getByRole("link", { name: KEY }).click();
  await page.reload();
  await readRun(page);
  await page.getByRole("link", { name: "The test's history" }).click();
  await expectOnlyText(page, "Its problems");
  await card(page, "Its problems").getByRole("link").click();
  await expectOnlyText(page, "Occurrences");
  await page.getByRole("link", { name: "Problems" }).click();
  await expectOnlyText(page, "Open");
  await page.keyboard.press("/");
  await page.getByRole("combobox", { name: "Search" }).fill("onerror");
  await expect(page.getByRole("option", { name: "Test test_hostile" }).first()).toContainText(
    MARKUP,
  );
});

test("the policy refuses what the pages never do", async ({ context, project, server }) => {
  project.write("test_a.py", "def test_a(): pass");
  await project.torchdog(0, "run", "--python", PYTHON, "--out", "out", "--", "test_a.py");
  // Another page than the fixture's, which fails a test for any violation.
  const page = await context.newPage();
  for (const url of [server.url, project.report("out")]) {
    await page.goto(url);
    const refused = page.waitForEvent("console", (message) => message.text().includes("style-src"));
    await page.evaluate(() => {
      document.head.append(Object.assign(document.createElement("style"), { textContent: "* {}" }));
    });
    await refused;
    const script = page.evaluate(() => {
      document.head.append(Object.assign(document.createElement("script"), { text: "0" }));
    });
    await expect(script).rejects.toThrow("TrustedScript");
  }
});
