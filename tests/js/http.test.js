import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { openModel } from "fewbits";
import { failure, safetensors, safetensorsHeader } from "./support.js";

const VALUES = Int16Array.from({ length: 300_000 }, (_, index) => index);
const FILE = safetensors([
  ["a", "I16", [VALUES.length], VALUES],
  ["b", "I16", [2], Int16Array.of(8, 9)],
]);

/** Serves `handle(response, range, requestNumber)` on the loopback address for one test. */
async function host(context, handle) {
  const requests = [];
  const server = createServer((request, response) => {
    const [, first, last] = /^bytes=(\d+)-(\d+)$/.exec(request.headers.range).map(Number);
    requests.push({ method: request.method, first, last, closed: once(response, "close") });
    handle(response, { first, last }, requests.length);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/model?secret=1`, requests };
}

function sendRange(response, { first, last }, headers = {}) {
  const body = FILE.subarray(first, last + 1);
  response
    .writeHead(206, { "Content-Range": `bytes ${first}-${first + body.length - 1}/${FILE.length}`, ...headers })
    .end(body);
}

const HOSTS = {
  "honours ranges": (response, range) => sendRange(response, range),
  "ignores ranges": (response) => response.end(FILE),
  "ignores ranges and compresses": (response) => response.setHeader("Content-Encoding", "gzip").end(gzipSync(FILE)),
  "hides Content-Range": (response, { first, last }) => response.writeHead(206).end(FILE.subarray(first, last + 1)),
  "sends short ranges": (response, { first, last }) =>
    sendRange(response, { first, last: Math.min(last, first + 50_000) }),
  "starts ranges early": (response, { first, last }) => sendRange(response, { first: first - (first % 4096), last }),
};

for (const [behaviour, handle] of Object.entries(HOSTS)) {
  test(`reads from a host that ${behaviour}`, async (context) => {
    const model = await openModel((await host(context, handle)).url);
    assert.deepEqual(await Promise.all([model.read("b"), model.read("a", { dtype: "float32" })]), [
      Int16Array.of(8, 9),
      Float32Array.from(VALUES),
    ]);
  });
}

test("opening takes one request, a read takes its tensor's bytes, and a stream takes one request", async (context) => {
  const { url, requests } = await host(context, HOSTS["honours ranges"]);
  const model = await openModel(url);
  await model.read("b");
  for await (const _ of model.stream());
  const ranges = [
    [0, 128 * 1024 - 1],
    [FILE.length - 4, FILE.length - 1],
    [FILE.length - 4 - VALUES.byteLength, FILE.length - 1],
  ];
  assert.deepEqual(
    requests.map(({ method, first, last }) => [method, first, last]),
    ranges.map((range) => ["GET", ...range]),
  );
});

test("asks for offsets past 2^32", async (context) => {
  const header = safetensorsHeader([
    ["gap", "U8", [5 * 2 ** 30], 5 * 2 ** 30],
    ["last", "U8", [2], 2],
  ]);
  const { url, requests } = await host(context, (response, { first }) =>
    response.writeHead(206).end(first ? Uint8Array.of(1, 2) : header),
  );
  assert.deepEqual(await (await openModel(url)).read("last"), Uint8Array.of(1, 2));
  assert.equal(requests[1].first, header.length + 5 * 2 ** 30);
});

test("a failed request names its cause and keeps secrets out", async (context) => {
  const { url } = await host(context, (response) => response.writeHead(404).end("missing"));
  await assert.rejects(openModel(url), failure("read-failed", /\/model: the server answered with status 404$/));
  await assert.rejects(
    openModel(url.replace("//", "//user:hunter2@")),
    failure("invalid-argument", /^the URL holds a user name/),
  );
});

test("a file that changes between reads is an error", async (context) => {
  const changes = [(n) => ({ ETag: `"v${n}"` }), (n) => ({ "Last-Modified": new Date(n * 1e12).toUTCString() })];
  for (const headers of changes) {
    const model = await openModel(
      (await host(context, (response, range, n) => sendRange(response, range, headers(n)))).url,
    );
    await assert.rejects(model.read("b"), failure("source-changed", /changed/));
  }
});

test("a body that is cut, ends early or starts late is an error", async (context) => {
  const faults = [
    [
      "read-failed",
      /"a"/,
      (response) => response.writeHead(206, { "Content-Length": 600_000 }).write("12", () => response.destroy()),
    ],
    ["invalid-file", /truncated/, (response) => response.writeHead(416).end()],
    ["invalid-file", /truncated/, (response) => response.writeHead(206).end()],
    [
      "read-failed",
      /a range from byte/,
      (response, { first, last }) => sendRange(response, { first: first + 2, last }),
    ],
  ];
  for (const [code, message, fault] of faults) {
    const model = await openModel(
      (await host(context, (response, range, n) => (n === 1 ? sendRange : fault)(response, range))).url,
    );
    await assert.rejects(model.read("a"), failure(code, message));
  }
});

test("abort and close end a stalled request", async (context) => {
  for (const stopWith of ["abort", "close"]) {
    const stall = (response) => response.writeHead(206).write(new Uint8Array(64));
    const { url, requests } = await host(context, (response, range, n) =>
      (n === 1 ? sendRange : stall)(response, range),
    );
    const controller = new AbortController();
    const stop = () => setImmediate(() => (stopWith === "abort" ? controller.abort() : model.close()));
    const model = await openModel(url, { signal: controller.signal, onProgress: stop });
    await assert.rejects(model.read("a"), stopWith === "abort" ? { name: "AbortError" } : failure("closed", /closed/));
    await requests[1].closed;
  }
});
