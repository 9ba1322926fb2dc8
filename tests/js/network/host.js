// A loopback host with a fault for each name. Every mount is a folder with its own log and files.

import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { fixture, safetensors } from "../support.js";

const counting = (length, first) => Int16Array.from({ length }, (_, index) => first + index);
const model = (first) =>
  safetensors([
    ["a", "I16", [3000, 1000], counting(3e6, first)],
    ["b", "I16", [2], counting(2, first + 8)],
  ]);
const shard = (name, value) => safetensors([[name, "I16", [1], Int16Array.of(value)]]);
const json = (value) => Buffer.from(JSON.stringify(value));
const index = (second) =>
  json({ metadata: { total_size: 4 }, weight_map: { x: "model-00001-of-00002.safetensors", y: second } });

const COMMITS = ["a", "b"].map((digit) => digit.repeat(40));
const FILES = {
  "model.safetensors": [model(0), model(1)],
  "sharded/model.safetensors.index.json": [index("model-00002-of-00002.safetensors")],
  "sharded/model-00001-of-00002.safetensors": [shard("x", 1), shard("x", 3)],
  "sharded/model-00002-of-00002.safetensors": [shard("y", 2), shard("y", 4)],
  "sharded/escaped.json": [index("%2e%2e/a?b#c.safetensors")],
  "sharded/%2e%2e/a?b#c.safetensors": [shard("y", 9)],
  "page.safetensors": [Buffer.from("<!doctype html><title>Sign in</title>")],
  "pointer.safetensors": [Buffer.from("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")],
  "pickle.bin": [Buffer.from("PK\x03\x04\x00\x00\x08\x08archive/data.pkl")],
  ...Object.fromEntries(
    [1, 2, 3].map((part) => `split-0000${part}-of-00003.gguf`).map((name) => [`gguf/${name}`, [fixture(name)]]),
  ),
};

function send({ response, file, first, last, headers }, { extra = {}, encode = (body) => body, without = [] } = {}) {
  if (first >= file.length) return response.writeHead(416).end();
  const body = file.subarray(first, last + 1);
  const all = { ...headers, "Content-Range": `bytes ${first}-${first + body.length - 1}/${file.length}`, ...extra };
  for (const name of without) delete all[name];
  response.writeHead(206, all).end(encode(body));
}

const whole = ({ response, file, headers }, extra = {}, body = file) =>
  response.writeHead(200, { ...headers, "Content-Length": body.length, ...extra }).end(body);
const status = ({ response }, code, headers) => response.writeHead(code, headers).end("no");
const GZIP = { "Content-Encoding": "gzip" };
const gzipped = new WeakMap();
const gzipOf = (file) => gzipped.get(file) ?? gzipped.set(file, gzipSync(file, { level: 1 })).get(file);

/** Sends the headers and `bytes` of the body, and then calls `then`. */
function start({ response, file, first, last, headers }, bytes, then) {
  const body = file.subarray(first, last + 1);
  if (body.length <= bytes) return send({ response, file, first, last, headers });
  response.writeHead(206, {
    ...headers,
    "Content-Length": body.length,
    "Content-Range": `bytes ${first}-${first + body.length - 1}/${file.length}`,
  });
  response.write(body.subarray(0, bytes), then);
}

// A browser drops what it has not yet handed over when a connection fails, so that waits a moment.
const cut = (exchange, bytes) => start(exchange, bytes, () => setTimeout(() => exchange.response.destroy(), 60));

const BEHAVIOURS = {
  good: (exchange) => send(exchange),
  "ignores ranges": (exchange) => whole(exchange),
  "ignores ranges and compresses": (exchange) => whole(exchange, GZIP, gzipOf(exchange.file)),
  "compresses each range": (exchange) =>
    exchange.hasRange
      ? send(exchange, { extra: GZIP, encode: (body) => gzipSync(body, { level: 1 }) })
      : whole(exchange),
  "sends ranges of a compressed file": (exchange) =>
    exchange.hasRange
      ? send({ ...exchange, file: gzipOf(exchange.file) }, { extra: GZIP })
      : whole(exchange, GZIP, gzipOf(exchange.file)),
  "hides Content-Range": (exchange) => send(exchange, { without: ["Content-Range"] }),
  "sends short ranges": (exchange) => send({ ...exchange, last: Math.min(exchange.last, exchange.first + 700_000) }),
  "starts ranges early": (exchange) => send({ ...exchange, first: exchange.first - (exchange.first % 4096) }),
  "cuts every connection": (exchange) => cut(exchange, 1_000_001),
  "ignores ranges and cuts once": (exchange) =>
    exchange.number === 2
      ? exchange.response
          .writeHead(200, { "Content-Length": exchange.file.length })
          .write(exchange.file.subarray(0, 1e6), () => setTimeout(() => exchange.response.destroy(), 60))
      : whole(exchange),
  "stalls in a body once": (exchange) => (exchange.number === 2 ? start(exchange, 12_345) : send(exchange)),
  "stalls before the headers once": (exchange) => exchange.number !== 2 && send(exchange),
  "fails now and then": (exchange) =>
    exchange.number % 3 === 0 ? send(exchange) : status(exchange, [0, 500, 503][exchange.number % 3]),
  "redirects to an address that expires": (exchange) => {
    if (exchange.isOther) return exchange.query === "?signature=2" ? status(exchange, 403) : send(exchange);
    exchange.response.writeHead(302, { Location: `${exchange.other}?signature=${exchange.number}` }).end();
  },
  "wants a key and redirects": (exchange) => {
    if (exchange.isOther) return send(exchange);
    if (!exchange.request.headers["x-api-key"]) return status(exchange, 401);
    exchange.response.writeHead(302, { Location: exchange.other }).end();
  },
  "asks for a second": (exchange) =>
    exchange.number === 1 ? status(exchange, 429, { "Retry-After": "1" }) : send(exchange),
  "asks for an hour": (exchange) => status(exchange, 503, { "Retry-After": new Date(Date.now() + 36e5).toUTCString() }),
  "is down": (exchange) => status(exchange, 503),
  "is offline": ({ response }) => response.destroy(),
  401: (exchange) => status(exchange, 401),
  403: (exchange) => status(exchange, 403),
  "shows a portal": (exchange) => whole({ ...exchange, file: FILES["page.safetensors"][0], headers: {} }),
  "stalls after opening": (exchange) => (exchange.first === 0 ? send(exchange) : start(exchange, 64)),
  "stalls at once": () => {},
  "dies after 3 MB": (exchange) =>
    exchange.first >= 3e6 ? status(exchange, 404) : send({ ...exchange, last: Math.min(exchange.last, 3e6 - 1) }),
  "ends bodies early and hides the size": (exchange) =>
    send({ ...exchange, file: exchange.file.subarray(0, 5e6) }, { without: ["Content-Range"] }),
  "starts ranges late": (exchange) => send({ ...exchange, first: exchange.first && exchange.first + 2 }),
  "has only dates": (exchange) => send(exchange, { without: ["ETag"] }),
  "has no validators": (exchange) => send(exchange, { without: ["ETag", "Last-Modified"] }),
  shrinks: (exchange) =>
    send(
      { ...exchange, file: exchange.file.subarray(0, exchange.number > 1 ? -1 : undefined) },
      { without: ["ETag", "Last-Modified"] },
    ),
  "is a Hub without an API": (exchange) => send(exchange, { extra: { "X-Repo-Commit": exchange.commit } }),
};

/** The Hub's two routes, for the repository `owner/name`; any other path is a file's. */
function route(path, mount) {
  const [, revision, rest = path] = /^owner\/name\/resolve\/([^/]+)\/(.*)/.exec(path) ?? [];
  const version = COMMITS.includes(revision) ? COMMITS.indexOf(revision) : mount.version;
  if (path.startsWith("api/models/owner/name/revision/") && mount.behaviour !== "is a Hub without an API") {
    return {
      version,
      file: json({ sha: COMMITS[version], siblings: Object.keys(FILES).map((rfilename) => ({ rfilename })) }),
    };
  }
  const versions = FILES[rest.split("/").map(decodeURIComponent).join("/")];
  return { version, file: versions?.[version] ?? versions?.[0] };
}

export async function startHost() {
  const mounts = [];
  const handle = (isOther) => (request, response) => {
    const { pathname, search: query } = new URL(request.url, "http://host");
    const [, id, path] = /^\/(\d+)\/(.*)/.exec(pathname);
    const mount = mounts[id];
    response.setHeader("Access-Control-Allow-Origin", "*").setHeader("Access-Control-Expose-Headers", "*");
    const [first = 0, last] = request.headers.range?.match(/\d+/g).map(Number) ?? [];
    const entry = {
      method: request.method,
      path,
      query,
      first,
      last,
      isOther,
      time: Date.now(),
      isOpen: true,
      key: request.headers["x-api-key"],
      token: request.headers.authorization,
    };
    mount.log.push(entry);
    response.on("close", () => {
      entry.isOpen = false;
    });
    // The other origin refuses preflights, as the Hub's file servers have.
    if (request.method === "OPTIONS")
      return response
        .writeHead(isOther ? 403 : 204, { "Access-Control-Allow-Headers": "authorization, x-api-key" })
        .end();
    const { file, version } = route(path, mount);
    if (file === undefined && mount.behaviour !== "is offline") return status({ response }, 404);
    const headers = { ETag: `"v${version}"`, "Last-Modified": new Date((1 + version) * 1e12).toUTCString() };
    const number = mount.log.filter((seen) => seen.method === "GET" && !seen.isOther).length;
    const hasRange = last !== undefined;
    BEHAVIOURS[mount.behaviour]({
      request,
      response,
      file,
      first,
      last: last ?? file?.length,
      hasRange,
      headers,
      number,
      isOther,
      query,
      commit: COMMITS[version],
      other: origins[1] + pathname,
    });
  };
  const servers = [false, true].map((isOther) => createServer(handle(isOther)).listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const origins = servers.map((server) => `http://127.0.0.1:${server.address().port}`);
  const mountOf = (url) => mounts[/\/(\d+)\/$/.exec(url)[1]];
  return {
    control: {
      mount: (behaviour) => `${origins[0]}/${mounts.push({ behaviour, version: 0, log: [] }) - 1}/`,
      change: (url, changes) => void Object.assign(mountOf(url), changes),
      logOf: (url) => mountOf(url).log,
    },
    close() {
      for (const server of servers) server.close().closeAllConnections();
    },
  };
}
