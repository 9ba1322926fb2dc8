// The entries of the cache: for each file a record, and pages of one version of its bytes.

import { FewbitsError, messageOf } from "../../errors.js";
import type { CachedFile } from "../../model/types.js";
import type { Version } from "../http/source.js";
import type { Store } from "./store.js";

export const PAGE_BYTES = 2 << 20;
const DIGEST_BYTES = 32;

export interface FileRecord extends Version {
  /** Without its query. */
  readonly url: string;
  /** Names this version's pages. */
  readonly edition: string;
  readonly commit?: string | undefined;
  /** The bytes that the file's own header says it needs. */
  readonly length: number;
}

const digestOf = async (bytes: Uint8Array<ArrayBuffer>) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
const hex = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** A name for the text that does not give it away. */
export const nameFor = async (text: string) => hex((await digestOf(new TextEncoder().encode(text))).subarray(0, 16));

export const recordKey = (file: string) => `${file}.record`;
export const pageKey = (file: string, edition: string, page: number | "") => `${file}.${edition}.${page}`;

/** A value is stored after its SHA-256. */
export async function write(store: Store, key: string, bytes: Uint8Array<ArrayBuffer>): Promise<void> {
  await store.put(key, [await digestOf(bytes), bytes]);
}

/** `undefined` if the entry is missing, damaged or cannot be read. */
export async function read(store: Store, key: string): Promise<Uint8Array<ArrayBuffer> | undefined> {
  const entry = await store.get(key).catch(() => undefined);
  const bytes = entry?.subarray(DIGEST_BYTES);
  return entry && bytes && hex(await digestOf(bytes)) === hex(entry.subarray(0, DIGEST_BYTES)) ? bytes : undefined;
}

export async function readRecord(store: Store, file: string): Promise<FileRecord | undefined> {
  const bytes = await read(store, recordKey(file));
  return bytes && JSON.parse(new TextDecoder().decode(bytes));
}

export function writeRecord(store: Store, file: string, record: FileRecord): Promise<void> {
  return write(store, recordKey(file), new TextEncoder().encode(JSON.stringify(record)));
}

export async function deleteWhere(store: Store, isUnwanted: (key: string) => boolean): Promise<void> {
  await Promise.all((await store.keys()).filter(isUnwanted).map((key) => store.delete(key)));
}

async function eachFile<Result>(
  open: () => Promise<Store | undefined>,
  action: (store: Store, keys: string[], files: [string, FileRecord][]) => Result,
): Promise<Awaited<Result> | undefined> {
  try {
    const store = await open();
    if (store === undefined) return undefined;
    const keys = await store.keys();
    const files: [string, FileRecord][] = [];
    for (const [file = "", kind] of keys.map((key) => key.split("."))) {
      const record = kind === "record" ? await readRecord(store, file) : undefined;
      if (record !== undefined) files.push([file, record]);
    }
    return await action(store, keys, files);
  } catch (cause) {
    throw new FewbitsError("read-failed", `the cache could not be used (${messageOf(cause)})`, { cause });
  }
}

export async function listFiles(open: () => Promise<Store | undefined>): Promise<CachedFile[]> {
  const listed = await eachFile(open, (_, keys, files) =>
    files.map(([file, { url, edition, length, size = length }]) => {
      const prefix = pageKey(file, edition, "");
      const pages = keys.filter((key) => key.startsWith(prefix)).map((key) => Number(key.slice(prefix.length)));
      const storedBytes = pages.reduce(
        (sum, page) => sum + Math.max(Math.min(PAGE_BYTES, size - page * PAGE_BYTES), 0),
        0,
      );
      return { url, size, storedBytes, isComplete: storedBytes >= length };
    }),
  );
  return listed ?? [];
}

export async function clearFiles(open: () => Promise<Store | undefined>, url: unknown): Promise<void> {
  if (url !== undefined && typeof url !== "string" && !(url instanceof URL)) {
    throw new FewbitsError("invalid-argument", "clearCache takes the url of a listed file, or nothing");
  }
  await eachFile(open, (store, _, files) => {
    const chosen = new Set(
      files.filter(([, record]) => record.url === String(url).split(/[?#]/)[0]).map(([file]) => file),
    );
    return deleteWhere(store, (key) => url === undefined || chosen.has(key.split(".")[0] as string));
  });
}
