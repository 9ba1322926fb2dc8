import { Cursor } from "../cursor.js";
import { Transient } from "../http/request.js";
import { type HttpSource, labelOf, type Version } from "../http/source.js";
import type { ByteSource } from "../source.js";
import {
  deleteWhere,
  type FileRecord,
  nameFor,
  PAGE_BYTES,
  pageKey,
  read,
  readRecord,
  recordKey,
  write,
  writeRecord,
} from "./entries.js";
import type { Store } from "./store.js";

interface Session {
  readonly file: string;
  readonly edition: string;
  /** The edition that the stored record names. */
  readonly recorded: string | undefined;
  /** The pages that are thought to be there. */
  readonly pages: Set<number>;
  /** A page that is not full is the last only if it reaches this far. */
  length: number;
}

const ignore = () => {};

/** Reads pages from the store where it can, and stores those that it downloads. No failure of the store fails a read. */
export class CachedSource implements ByteSource {
  readonly label: string;
  readonly isRemote = true;
  readonly #http: HttpSource;
  readonly #store: Store;
  readonly #name: string;
  readonly #commit: string | undefined;
  #session: Promise<Session> | undefined;
  #isFull = false;

  /** `name` is a URL that stays the same from version to version. */
  constructor(http: HttpSource, store: Store, name: string, commit: string | undefined) {
    this.label = http.label;
    this.#http = http;
    this.#store = store;
    this.#name = name;
    this.#commit = commit;
  }

  get size(): number | undefined {
    return this.#http.size;
  }

  get maxGap(): number {
    return this.#http.maxGap;
  }

  async *chunks(offset: number, length: number, signal: AbortSignal): AsyncGenerator<Uint8Array, void> {
    this.#session ??= this.#begin(signal);
    const session = await this.#session;
    const end = Math.min(offset + length, this.size ?? Number.POSITIVE_INFINITY);
    const endPage = end > offset ? Math.ceil(end / PAGE_BYTES) : 0;
    for (let page = Math.floor(offset / PAGE_BYTES); page < endPage; ) {
      const stored = await this.#stored(session, page);
      for await (const bytes of stored ? [stored] : this.#download(session, page, endPage, signal)) {
        const start = page++ * PAGE_BYTES;
        yield bytes.subarray(Math.max(offset - start, 0), end - start);
        if (bytes.length < PAGE_BYTES) return;
      }
    }
  }

  /** Finds out which version of the file is current or, if the host cannot be reached, stored. */
  async #begin(signal: AbortSignal): Promise<Session> {
    const file = await nameFor(this.#name);
    const record = await readRecord(this.#store, file);
    const isKnown = record?.commit !== undefined && record.commit === this.#commit;
    let edition = record?.edition ?? "";
    if (isKnown || !(await this.#probe(record !== undefined, signal))) {
      const { size, etag, modified } = record as FileRecord;
      this.#http.version = { size, etag, modified };
    } else {
      edition = await this.#editionOf(this.#http.version);
    }
    const prefix = pageKey(file, edition, "");
    const keys = await this.#store.keys().catch(() => []);
    const pages = new Set(keys.filter((key) => key.startsWith(prefix)).map((key) => Number(key.slice(prefix.length))));
    const length = this.size ?? (record?.edition === edition ? record.length : Number.POSITIVE_INFINITY);
    return { file, edition, recorded: record?.edition, pages, length };
  }

  /** Asks for one byte, for the sake of the reply's headers. */
  async #probe(hasRecord: boolean, signal: AbortSignal): Promise<boolean> {
    try {
      for await (const _ of this.#http.chunks(0, 1, signal, hasRecord ? 0 : undefined));
      return true;
    } catch (error) {
      if (hasRecord && error instanceof Transient) return false;
      throw error;
    }
  }

  /** With nothing to tell versions apart, every download counts as a new one. */
  #editionOf({ size, etag, modified }: Version): Promise<string> {
    return nameFor(JSON.stringify([size, etag ?? modified ?? this.#commit ?? crypto.randomUUID()]));
  }

  async #stored({ file, edition, pages, length }: Session, page: number): Promise<Uint8Array | undefined> {
    if (!pages.has(page)) return undefined;
    const bytes = await read(this.#store, pageKey(file, edition, page));
    if (bytes && (bytes.length === PAGE_BYTES || page * PAGE_BYTES + bytes.length >= length)) return bytes;
    pages.delete(page);
    return undefined;
  }

  /** The missing pages from `first` on, in one request. A page is stored while it is being used. */
  async *#download(
    { file, edition, pages }: Session,
    first: number,
    endPage: number,
    signal: AbortSignal,
  ): AsyncGenerator<Uint8Array, void> {
    let end = first + 1;
    while (end < endPage && !pages.has(end)) end++;
    const cursor = new Cursor(this.#http, first * PAGE_BYTES, (end - first) * PAGE_BYTES, signal);
    const buffers = [0, 1].map(() => new Uint8Array(Math.min(PAGE_BYTES, this.size ?? PAGE_BYTES)));
    let storing: Promise<unknown> | undefined;
    try {
      for (let page = first; page < end; page++) {
        const buffer = buffers[page % 2] as Uint8Array<ArrayBuffer>;
        const bytes = buffer.subarray(0, await cursor.fill(buffer));
        await storing;
        const whenStored = () => pages.add(page);
        const whenRefused = () => {
          this.#isFull = true;
        };
        storing = this.#isFull
          ? undefined
          : write(this.#store, pageKey(file, edition, page), bytes).then(whenStored, whenRefused);
        yield bytes;
      }
    } finally {
      await cursor.close();
      await storing;
    }
  }

  /** Only a file that has proved to be a model gets a record, and displaces its earlier version. */
  async settle(length: number | undefined): Promise<void> {
    const session = await this.#session?.catch(ignore);
    if (session === undefined) return;
    const { file, edition, recorded } = session;
    const isOurs = (key: string) => key.startsWith(pageKey(file, edition, ""));
    if (length === undefined) {
      if (edition !== recorded) await deleteWhere(this.#store, isOurs).catch(ignore);
      return;
    }
    session.length = this.size ?? length;
    const record = { ...this.#http.version, url: labelOf(new URL(this.#name)), edition, commit: this.#commit, length };
    if (edition !== recorded) {
      await deleteWhere(
        this.#store,
        (key) => key.startsWith(`${file}.`) && !isOurs(key) && key !== recordKey(file),
      ).catch(ignore);
    }
    await writeRecord(this.#store, file, record).catch(ignore);
  }
}
