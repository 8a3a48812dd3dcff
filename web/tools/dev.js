// Usage: npm run dev [-- SERVER_URL [PORT]]
//
// Serves the dashboard from its sources, bundled again at each reload, and passes the API's
// requests on to a running server.
import { createServer, request as forward } from "node:http";
import { extname } from "node:path";

import { bundle } from "./bundle.js";

const [server = "http://127.0.0.1:7879", port = "7880"] = process.argv.slice(2);
/** @type {Record<string, string>} */
const types = { ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml" };
/** @type {Record<string, string>} */
let files = {};

/** @param {string} path @param {import("node:http").ServerResponse} response */
async function serveFile(path, response) {
  const name = path.slice(1) in files ? path.slice(1) : "index.html";
  if (name === "index.html") files = await bundle({ minify: false });
  response.setHeader("Content-Type", `${types[extname(name)] ?? "text/html"}; charset=utf-8`);
  response.end(files[name]);
}

createServer((request, response) => {
  const { url = "/", method, headers } = request;
  const fail = (/** @type {unknown} */ error) => response.writeHead(502).end(String(error));
  if (!url.startsWith("/api/")) {
    serveFile(url, response).catch(fail);
    return;
  }
  const call = forward(server + url, { method, headers }, (reply) => {
    reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers));
  });
  request.pipe(call.on("error", fail));
}).listen(Number(port), "127.0.0.1", () => {
  console.log(`The dashboard is at http://127.0.0.1:${port}`);
});
