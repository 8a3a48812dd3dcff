// Triage duty, on the demo's made-up nightlies.
import { expect, type Page } from "@playwright/test";

import { card, expectAccessible, test } from "./harness";

const SCAN = "made_up/test_cuda.py::TestCuda::test_cumsum_in_subprocess";
const firstProblem = (page: Page) => card(page, "Open").getByRole("link").first();

async function openProblem(page: Page, url: string, search: string) {
  await page.goto(`${url}/?state=all&q=${search}`);
  await card(page, "All").getByRole("link").first().click();
  await expect(card(page, "Summary")).toBeVisible();
}

test.use({ permissions: ["clipboard-read", "clipboard-write"] });

test("two clicks give last night's stuck frame and an issue to paste", async ({
  page,
  history,
}) => {
  await page.goto(history.url);
  const row = card(page, "Open").getByRole("listitem").filter({ hasText: SCAN });
  for (const fact of ["New", "Hang", "gfx942", "gfx950", /7\.14\.0a\d{8}/, "27 min"]) {
    await expect(row).toContainText(fact);
  }
  await expect(firstProblem(page)).toContainText("lookback_scan_kernel");

  await firstProblem(page).click();
  const stack = card(page, "Stuck thread");
  await expect(stack.getByRole("listitem").first()).toContainText(
    /lookback_scan_state::get.*stuck here/,
  );
  await expect(stack.getByText("hipDeviceSynchronize")).toBeInViewport();
  await expect(card(page, "What changed").getByRole("row", { name: "rocprim" })).toContainText(
    /4\.1\.0.*4\.2\.0/,
  );

  await page.getByRole("button", { name: "Copy as an issue" }).click();
  await expect(page.getByRole("button", { name: "Copied" })).toBeVisible();
  const issue = await page.evaluate(() => navigator.clipboard.readText());
  for (const fact of [SCAN, "hipDeviceSynchronize", "gfx950"]) expect(issue).toContain(fact);
});

test("an incident has its evidence, with noise folded", async ({ page, history }) => {
  await openProblem(page, history.url, "cumsum_in");
  await page.getByRole("link", { name: "Open the incident" }).click();
  await expect(card(page, "Verdict")).toContainText("waiting for the GPU");
  await expect(card(page, "Processes")).toContainText(
    /4120.*waits for a child.*4388.*waits for the GPU/,
  );
  await expect(card(page, "Other threads")).toContainText("16 identical threads");
  await expect(page.getByRole("img", { name: "GPU peaked at 100% busy" })).toBeVisible();
  await expect(card(page, "Kernel log")).toContainText("ring comp_1.0.1 timeout");
  await expect(card(page, "Last output")).toContainText("scanning 2**24");
  await expect(card(page, "Reproduce it")).toContainText(`pytest ${SCAN}`);
  await expect(card(page, "Tests before it").getByRole("link").first()).toHaveText(
    "test_graphs_complex64",
  );

  await expect(page.getByText("cfunction_call")).toHaveCount(0);
  await page.getByRole("button", { name: "Show 1 folded frame" }).click();
  await page.reload();
  await expect(page.getByText("cfunction_call")).toBeVisible();

  await openProblem(page, history.url, "save_checkpoint");
  await page.getByRole("link", { name: "Open the incident" }).click();
  await expect(card(page, "Ranks")).toContainText(
    /Rank 2 .*save_checkpoint.*Ranks 0, 1, 3 .*all_reduce/,
  );
});

test("a problem is linked, noted and resolved", async ({ page, history }) => {
  await openProblem(page, history.url, "lstm");
  await expect(card(page, "Latest failure")).toContainText("miopenStatusBadParm");
  const dialog = page.getByRole("dialog");

  await page.getByRole("button", { name: "Link an issue" }).click();
  await dialog.getByLabel("Address").fill("javascript:alert(1)");
  await dialog.getByRole("button", { name: "Save" }).click();
  await expect(dialog.getByRole("alert")).toContainText("http");
  await dialog.getByLabel("Address").fill("https://example.com/issues/7");
  await dialog.getByRole("button", { name: "Save" }).click();
  await expect(card(page, "Summary").getByRole("link")).toHaveAttribute(
    "href",
    "https://example.com/issues/7",
  );

  await page.getByLabel("New note").fill("Only above batch 100");
  await page.getByRole("button", { name: "Add the note" }).click();
  await expect(card(page, "Notes").getByRole("paragraph")).toHaveText("Only above batch 100");

  await page.getByRole("button", { name: "Resolve" }).click();
  await dialog.getByRole("button", { name: "Resolve" }).click();
  await expect(page.getByRole("button", { name: "Reopen" })).toBeVisible();
  await page.goto(`${history.url}/?q=lstm`);
  await expect(page.getByText("No problem matches")).toBeVisible();
});

test("the matrix names each state, and its cells open their runs", async ({ page, history }) => {
  await page.goto(`${history.url}/matrix`);
  const cells = (machine: string) => page.getByRole("row", { name: machine }).getByRole("cell");
  await expect(cells("gfx1151")).toContainText(["Crash", "Passed", "Passed", "Passed"]);
  await expect(cells("gfx1201")).toContainText(["Passed", "Passed", "Failure", "Failure"]);
  await expect(cells("gfx1101").nth(1)).toContainText("Incomplete");
  await expect(cells("gfx950").first()).toHaveAccessibleName("Not run");

  await cells("gfx950").getByRole("link", { name: "Hang" }).first().click();
  await expect(card(page, "Incidents").getByRole("listitem")).toContainText([
    new RegExp(`${SCAN}.*New`),
  ]);
  await page.getByRole("link", { name: "Timeline" }).click();
  await expect(card(page, "Workers")).toContainText("Hanging6 min 50 s");
  await page.getByRole("link", { name: "Compare" }).click();
  await expect(card(page, "Newly failing").getByRole("link")).toHaveText([SCAN]);
  await page.getByLabel("Its variant").selectOption("gfx1151 · windows · torch 2.9");
  await expect(card(page, "Fixed").getByRole("link")).toHaveText([/test_conv3d_groups/]);

  await page.goto(`${history.url}/matrix`);
  await page.getByRole("link", { name: "Earlier" }).click();
  await expect(cells("gfx950").last()).toContainText("Passed");
  await page.getByRole("link", { name: "Across nightlies" }).click();
  await page.getByLabel("arch", { exact: true }).selectOption("gfx1201");
  await page.reload();
  await expect(page.getByRole("link", { name: /torch 2\.12: Failure/ })).toHaveCount(7);
  await expect(page.getByRole("link", { name: /torch 2\.12: Passed/ })).toHaveCount(2);
});

test("the keyboard is enough", async ({ page, history }) => {
  await page.goto(history.url);
  await expect(firstProblem(page)).toBeVisible();
  for (const key of ["j", "j", "k", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("heading", { level: 1 })).toContainText("lookback_scan_kernel");

  await page.keyboard.press("/");
  await page.getByRole("combobox").fill("CONV3D testnn");
  await expect(page.getByRole("option")).toHaveText([
    "Testmade_up/test_nn.py::TestNN::test_conv3d_groups",
  ]);
  await page.keyboard.press("Enter");
  await expect(card(page, "By nightly").getByRole("link", { name: /crashed/ })).toHaveCount(9);
  await expect(card(page, "Its problems")).toContainText("FindDbRecord");

  await page.keyboard.type("gm");
  await expect(page).toHaveURL(/matrix$/);
  await page.goBack();
  await expect(card(page, "By nightly")).toBeVisible();
});

test("a problem is quarantined, and its entry changed and released", async ({ page, history }) => {
  await openProblem(page, history.url, "FindDbRecord");
  const dialog = page.getByRole("dialog");
  await page.getByRole("button", { name: "Quarantine" }).click();
  await expect(dialog.getByLabel("Only on arch")).toHaveValue("gfx1151");
  await dialog.getByLabel("Reason").fill("MIOpen crashes");
  await dialog.getByLabel("Days").fill("2");
  await dialog.getByRole("button", { name: "Add to the quarantine" }).click();
  await dialog.getByRole("link", { name: "quarantine" }).click();

  await page.getByRole("link", { name: "Expiring" }).click();
  const entry = page.getByRole("listitem").filter({ hasText: "MIOpen crashes" });
  await expect(entry).toContainText(/test_conv3d_groups.*FindDbRecord.*Muted.*arch gfx1151/);
  await expectAccessible(page);
  await entry.getByRole("button", { name: "Change" }).click();
  await expect(dialog.getByLabel("Days")).toHaveValue("2");
  await dialog.getByLabel("Days").fill("30");
  await dialog.getByLabel("Tests").fill("test_conv3d_misspelt");
  await dialog.getByRole("button", { name: "Save" }).click();
  await expect(page.getByText("No entry matches")).toBeVisible();

  await page.getByRole("link", { name: "Stale" }).click();
  await expect(entry).toContainText("Matches nothing");
  await entry.getByRole("button", { name: "Release" }).click();
  await dialog.getByRole("button", { name: "Release" }).click();
  await expect(page.getByText("Nothing is quarantined")).toBeVisible();
});

for (const [colorScheme, width] of [
  ["light", 1440],
  ["dark", 390],
] as const) {
  test(`every page is accessible, ${colorScheme} and ${width} wide`, async ({ page, history }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    const follow = async (name: string | RegExp, until: string | RegExp) => {
      await page.getByRole("main").getByRole("link", { name }).first().click();
      await expect(card(page, until)).toBeVisible();
      await expectAccessible(page);
    };
    await page.goto(history.url);
    await expectAccessible(page);
    await follow("lookback_scan_kernel", "Stuck thread");
    await page.getByRole("button", { name: "Quarantine" }).click();
    await expectAccessible(page);
    await page.keyboard.press("Escape");
    await follow("Open the incident", "Verdict");
    await follow("made-up-nightly", "Incidents");
    await follow("Timeline", "Workers");
    await follow("Compare", "Newly failing");
    await follow("Tests", "Results");
    await follow("test_cumsum_in_subprocess", "Attempt 1");
    await follow("Its history", "By nightly");
    for (const path of ["/matrix", "/matrix?view=history", "/runs"]) {
      await page.goto(history.url + path);
      await expectAccessible(page);
    }
    await follow("made-up-nightly", "Variants");
  });
}
