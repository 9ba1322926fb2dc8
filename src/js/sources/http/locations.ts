// URLs and Hub names as files and folders.

import { about, describe, FewbitsError } from "../../errors.js";
import { parseJson } from "../../json.js";
import { CachedSource } from "../cache/source.js";
import type { Store } from "../cache/store.js";
import { readRange } from "../cursor.js";
import { type Folder, type SourceFile, segmentsOf } from "../folder.js";
import type { ByteSource } from "../source.js";
import { type HttpSettings, NotFound } from "./request.js";
import { HttpSource, labelOf } from "./source.js";

export interface Network extends HttpSettings {
  readonly store: Store | undefined;
  readonly hub: URL;
  /** The origins that have been given the caller's headers. */
  readonly origins: Set<string>;
}

/** For a Hub file: the name that stays the same from commit to commit, and this commit. */
interface Pin {
  readonly name: string;
  readonly commit: string;
}

function sourceAt(url: URL, network: Network, pin?: Pin): [ByteSource, HttpSource] {
  if (Object.keys(network.headers).length > 0 && network.origins.add(url.origin).size > 1) {
    throw new FewbitsError(
      "invalid-option",
      "headers are for one origin, but the files are on several; use the fetch option",
    );
  }
  const http = new HttpSource(url, network);
  const store = url.protocol.startsWith("http") ? network.store : undefined;
  return [store ? new CachedSource(http, store, pin?.name ?? url.href, pin?.commit) : http, http];
}

/** The query stays, since it may hold a token for the whole folder. */
function beside(url: URL, path: string[]): URL {
  const result = new URL(url);
  result.pathname = url.pathname.replace(/[^/]*$/, "") + path.map(encodeURIComponent).join("/");
  return result;
}

function urlFolder(url: () => URL, network: Network): Folder {
  return {
    label: labelOf(beside(url(), [])),
    list: async () => undefined,
    open: async (path) => urlFile(beside(url(), path), network),
  };
}

function urlFile(url: URL, network: Network): SourceFile {
  const [source, http] = sourceAt(url, network);
  if (!url.protocol.startsWith("http")) return { source };
  // A search string is the forgiving way to undo escapes.
  const name =
    new URLSearchParams(`=${url.pathname.split("/").at(-1)?.replace(/[+&]/g, encodeURIComponent)}`).get("") ??
    undefined;
  return { source, name, folder: urlFolder(() => http.url, network) };
}

/** An address that ends in a slash is a folder. */
export function atUrl(url: URL, network: Network): SourceFile | Folder {
  url.hash = "";
  return url.protocol.startsWith("http") && url.pathname.endsWith("/")
    ? urlFolder(() => url, network)
    : urlFile(url, network);
}

const HUB_NAME = /^hf:\/\/([\w.-]+\/[\w.-]+)(?:@(refs\/(?:pr|convert)\/[\w.-]+|[^/]+))?(?:\/(.*?)\/?)?$/i;
const COMMIT = /^[0-9a-f]{40}$/;
const MODEL_FILE = /\.(safetensors|gguf|json|onnx|np[yz])$/i;

/** `hf://owner/repo[@revision][/path]`. All of its files are read at one commit. */
export async function onHub(name: string, network: Network, signal: AbortSignal): Promise<SourceFile | Folder> {
  const [, repository = "", revision = "main", pathText] = HUB_NAME.exec(name) ?? [];
  const asSegments = (text: string) => {
    try {
      return segmentsOf(text);
    } catch {
      throw new FewbitsError("invalid-argument", "a Hub name must have the form hf://owner/repo[@revision][/path]");
    }
  };
  const [owner, path] = [asSegments(repository), pathText ? asSegments(pathText) : []];
  const wanted = asSegments(revision.replace(/%2f/gi, "/")).join("/");
  const looksLikeFile = MODEL_FILE.test(path.at(-1) ?? "");
  const listing =
    COMMIT.test(wanted) && looksLikeFile
      ? { commit: wanted, files: [] }
      : await describeRepository(beside(network.hub, ["api", "models", ...owner, "revision", wanted]), network, signal);
  const urlOf = (path: string[]) => beside(network.hub, [...owner, "resolve", listing?.commit ?? wanted, ...path]);
  if (listing === undefined) return atUrl(urlOf(looksLikeFile ? path : [...path, ""]), network);

  const fileAt = (path: string[]): SourceFile => {
    const pin = { name: beside(network.hub, [...owner, "resolve", wanted, ...path]).href, commit: listing.commit };
    return { source: sourceAt(urlOf(path), network, pin)[0], name: path.at(-1), folder: folderAt(path.slice(0, -1)) };
  };
  const folderAt = (path: string[]): Folder => {
    const prefix = path.map((segment) => `${segment}/`).join("");
    const inside = listing.files.filter((file) => file.startsWith(prefix)).map((file) => file.slice(prefix.length));
    return {
      label: `hf://${repository}/${prefix}`,
      list: async () => inside.filter((file) => !file.includes("/")),
      open: async (rest) => fileAt([...path, ...rest]),
    };
  };
  return looksLikeFile || listing.files.includes(path.join("/")) ? fileAt(path) : folderAt(path);
}

const MAX_LISTING_BYTES = 32 << 20;

/** `undefined` if the host does not describe it, as some mirrors do not. */
async function describeRepository(
  url: URL,
  network: Network,
  signal: AbortSignal,
): Promise<{ commit: string; files: string[] } | undefined> {
  const [source] = sourceAt(url, network);
  let reply: Uint8Array;
  try {
    reply = await readRange(source, 0, MAX_LISTING_BYTES, signal);
  } catch (error) {
    if (error instanceof NotFound) return undefined;
    throw error === signal.reason ? error : about(source.label, error);
  }
  const { sha, siblings } = parseJson(reply, source.label) as { sha?: unknown; siblings?: unknown };
  if (typeof sha !== "string" || !COMMIT.test(sha) || !Array.isArray(siblings)) {
    throw new FewbitsError("read-failed", `${source.label} names the commit ${describe(sha)}, or lists no files`);
  }
  await source.settle?.(reply.length);
  return { commit: sha, files: siblings.map((sibling) => String(sibling?.rfilename)) };
}
