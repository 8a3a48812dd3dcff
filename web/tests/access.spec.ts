// A server that is empty, locked or gone.
import { expect } from "@playwright/test";

import { card, expectAccessible, test } from "./harness";

test("an empty server says what to do", async ({ page, server }) => {
  for (const [path, words] of [
    ["/", "torchdog run --server"],
    ["/matrix", "torchdog run --server"],
    ["/matrix?view=history", "torchdog run --server"],
    ["/runs", "torchdog run --server"],
    ["/runners", "torchdog agent"],
    ["/quarantine", "Nothing is quarantined"],
    ["/runs/a%2Fb", "There is no run 'a/b'"],
    ["/problems/1", "Not found"],
    ["/incidents/1", "There is no incident 1"],
    ["/test?id=x", "No run has had that test"],
  ] as const) {
    await page.goto(server.url + path);
    await expect(page.getByRole("main")).toContainText(words);
  }
  await page.goto(server.url);
  await expectAccessible(page);
});

test("a token is asked for, and its role is kept to", async ({ page, server }) => {
  const token = await server.token("read");
  await page.goto(`${server.url}/quarantine?view=stale`);
  await page.getByLabel("Token").fill("tdog_wrong");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText(/token/i);
  await expectAccessible(page);

  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await expect(card(page, "Stale")).toContainText("Nothing is quarantined");
  await page.getByRole("button", { name: "Add an entry" }).click();
  await page.getByLabel("Tests").fill("test_a");
  await page.getByRole("dialog").getByLabel("Reason").fill("why not");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("admin");

  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByLabel("Token")).toBeVisible();
});

test("a page outlives its server, and says so", async ({ page, server }) => {
  await page.goto(`${server.url}/runners`);
  await expect(page.getByText("No agent has connected")).toBeVisible();
  server.stop();
  await expect(page.getByText("This may be out of date")).toBeVisible();
  await expect(page.getByText("No agent has connected")).toBeVisible();
  await page.getByRole("link", { name: "Matrix" }).click();
  await expect(page.getByRole("alert")).toContainText("The server cannot be reached");
});

test("the chosen scheme is kept", async ({ page, server }) => {
  await page.goto(server.url);
  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(17, 18, 22)");
});
