import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { defineConfig } from "@playwright/test";

// Without one on PATH, Playwright looks for the one that `npx playwright install` fetches.
const chromium =
  process.env.TEST_CHROMIUM ??
  (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find((path) => existsSync(path));

export default defineConfig({
  testDir: "tests",
  workers: 2,
  reporter: "list",
  forbidOnly: true,
  // Only so that a broken page fails a test instead of hanging it.
  timeout: 300_000,
  expect: { timeout: 60_000 },
  use: {
    actionTimeout: 60_000,
    viewport: { width: 1440, height: 900 },
    screenshot: "only-on-failure",
    launchOptions: { executablePath: chromium, args: ["--disable-quic"] },
  },
});
