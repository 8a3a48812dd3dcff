// Makes the files that the programs embed.
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const source = (/** @type {string} */ name) =>
  fileURLToPath(new URL(`../src/${name}`, import.meta.url));

/** @param {string} entry @param {boolean} minify */
async function compile(entry, minify) {
  const { outputFiles } = await build({
    entryPoints: [source(entry)],
    bundle: true,
    minify,
    target: ["es2022", "chrome123", "firefox120", "safari17.5"],
    write: false,
  });
  return outputFiles.map((file) => file.text).join("");
}

const hash = (/** @type {string} */ text) =>
  `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** The page may run only its own script and style, and may load nothing. Its data is appended.
 * @param {string} script @param {string} style @param {string} icon */
const reportPage = (script, style, icon) => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${hash(script)}; style-src ${hash(style)}; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>torchdog report</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(icon)}">
<style>${style}</style>
<script type="module">${script}</script>
<body>
<noscript>This report needs JavaScript. The same facts are in results.json.</noscript>
<div id="root"></div>
`;

/** @param {{minify: boolean}} options @returns {Promise<Record<string, string>>} */
export async function bundle({ minify }) {
  const [app, report, style, icon, index] = await Promise.all([
    compile("dashboard/main.tsx", minify),
    compile("report/main.tsx", minify),
    compile("style/index.css", minify),
    readFile(source("icon.svg"), "utf8"),
    readFile(source("dashboard/index.html"), "utf8"),
  ]);
  return {
    "app.css": style,
    "app.js": app,
    "icon.svg": icon,
    "index.html": index,
    "report.html": reportPage(report, style, icon),
  };
}
