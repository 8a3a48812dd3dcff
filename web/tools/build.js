// Usage: node tools/build.js FOLDER
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";

import { bundle } from "./bundle.js";

const folder = process.argv[2] ?? "dist";
await mkdir(folder, { recursive: true });
for (const [name, text] of Object.entries(await bundle({ minify: true }))) {
  await writeFile(join(folder, name), text);
}
