import { FewbitsError } from "../../errors.js";
import { type ByteSource, sourceChanged, streamChunks } from "../source.js";
import { following, sleep, untilAborted } from "../waiting.js";
import { discard, get, type HttpSettings, networkFailure, statusFailure, Transient } from "./request.js";

/** What tells one version of a file from another. A host may give none of it. */
export interface Version {
  readonly size?: number | undefined;
  readonly etag?: string | undefined;
  readonly modified?: string | undefined;
}

const FIRST_DELAY_MILLISECONDS = 250;
const MAX_DELAY_MILLISECONDS = 8000;
const MAX_RETRY_AFTER_MILLISECONDS = 300_000;
/** Reading this much in vain costs less than another request. */
const MAX_GAP_BYTES = 16 << 10;
const MAX_TIMER_MILLISECONDS = 2 ** 31 - 1;

/** The request failed before any headers arrived. */
class NoReply extends Transient {}

const rangeHeader = (start: number, end: number) => `bytes=${start}-${end - 1}`;

/** The query may hold a signature. */
export function labelOf(url: URL): string {
  return url.protocol.startsWith("http") ? url.origin + url.pathname : `the ${url.protocol} URL`;
}

/** The length of the body, unless it may be that of a compressed form. */
export function plainLength({ headers, type }: Response): number | undefined {
  // Across origins a page sees Content-Encoding only if the host exposes it.
  const length = type === "cors" || headers.has("Content-Encoding") ? null : headers.get("Content-Length");
  return length !== null && /^\d+$/.test(length) ? Number(length) : undefined;
}

/** Reads by GET with one `Range: bytes=first-last` header, the form that needs no CORS preflight. */
export class HttpSource implements ByteSource {
  readonly label: string;
  /** On the Hub it names a commit, once a reply has told which. */
  url: URL;
  version: Version = {};
  readonly isRemote = true;
  maxGap = MAX_GAP_BYTES;
  readonly #settings: HttpSettings;
  #asksForRanges = true;

  constructor(url: URL, settings: HttpSettings) {
    if (url.username !== "" || url.password !== "") {
      throw new FewbitsError(
        "invalid-argument",
        "the URL holds a user name or password; send them with the headers option",
      );
    }
    this.label = labelOf(url);
    this.url = url;
    this.#settings = settings;
  }

  get size(): number | undefined {
    return this.version.size;
  }

  /** Goes on from where a failure left off. Only failures with no progress between them are counted. */
  async *chunks(
    offset: number,
    length: number,
    signal: AbortSignal,
    retries = this.#settings.retries,
  ): AsyncGenerator<Uint8Array, void> {
    const end = offset + length;
    let [position, failures, hasMore] = [offset, 0, true];
    while (hasMore && position < Math.min(end, this.size ?? end)) {
      const attempt = this.#attempt(position, end, this.#settings.stallTimeout * 2 ** failures, signal);
      try {
        let step = await attempt.next();
        for (; !step.done; step = await attempt.next()) {
          [position, failures] = [position + step.value.length, 0];
          yield step.value;
        }
        hasMore = step.value;
      } catch (error) {
        signal.throwIfAborted();
        if (
          error instanceof NoReply &&
          failures >= Math.min(retries, 1) &&
          (await this.#failsOnlyForRanges(position, end, signal))
        ) {
          this.#asksForRanges = false;
          continue;
        }
        const failure = error instanceof FewbitsError ? error : networkFailure(error, this.url, this.#settings);
        if (!(failure instanceof Transient) || failures >= retries || !this.url.protocol.startsWith("http"))
          throw failure;
        await sleep(delayAfter(failure, failures++), signal);
      } finally {
        await attempt.return(false);
      }
    }
  }

  /** Chromium refuses a compressed reply to a ranged request, in the words that it has for any failure. */
  async #failsOnlyForRanges(start: number, end: number, signal: AbortSignal): Promise<boolean> {
    const isAnswered = async (range: string | undefined) => {
      const request = following(
        signal,
        AbortSignal.timeout(Math.min(this.#settings.stallTimeout, MAX_TIMER_MILLISECONDS)),
      );
      const reply = await untilAborted(get(this.url, range, this.#settings, request.signal), request.signal).catch(
        () => undefined,
      );
      if (reply) discard(reply.response);
      request.release();
      request.abort();
      return reply?.response.ok === true;
    };
    return this.#asksForRanges && (await isAnswered(undefined)) && !(await isAnswered(rangeHeader(start, end)));
  }

  /** One request. It returns whether the file may go on beyond what it gave. */
  async *#attempt(
    start: number,
    end: number,
    patience: number,
    signal: AbortSignal,
  ): AsyncGenerator<Uint8Array, boolean> {
    const request = following(signal);
    // Only time spent waiting for the host counts, not time that the consumer takes.
    const watched = async <T>(promise: Promise<T>) => {
      const stalled = () => request.abort(new Transient(`the server sent nothing for ${patience / 1000} seconds`));
      const timer = setTimeout(stalled, Math.min(patience, MAX_TIMER_MILLISECONDS));
      return await untilAborted(promise, request.signal).finally(() => clearTimeout(timer));
    };
    try {
      const range = this.#asksForRanges ? rangeHeader(start, end) : undefined;
      const reply = await watched(get(this.url, range, this.#settings, request.signal)).catch((error) => {
        throw error instanceof FewbitsError
          ? error
          : new NoReply(networkFailure(error, this.url, this.#settings).message);
      });
      const { status, headers, body } = reply.response;
      request.signal.addEventListener("abort", () => discard(reply.response));
      if (status === 416) {
        if (this.size !== undefined) throw sourceChanged();
        return false;
      }
      if (status !== 200 && status !== 206) throw statusFailure(reply);
      if (range && (headers.get("Content-Encoding") ?? "identity") !== "identity") {
        // The range may be one of the compressed bytes, which cannot be decoded alone.
        // And Deno decodes no reply to a ranged request.
        this.#asksForRanges = false;
        return true;
      }
      let [bodyPosition, position] = [this.#checkReply(reply.response, start), start];
      const chunks = body ? streamChunks(body, end - bodyPosition, request.signal) : undefined;
      for (
        let step = chunks && (await watched(chunks.next()));
        step?.done === false;
        step = chunks && (await watched(chunks.next()))
      ) {
        const wanted = step.value.subarray(Math.max(position - bodyPosition, 0), end - bodyPosition);
        bodyPosition += step.value.length;
        position += wanted.length;
        if (wanted.length > 0) yield wanted;
        if (position === end) return false;
      }
      // A server may answer with less than the range.
      if (status === 206 && position > start) return true;
      if (position < (this.size ?? 0)) throw new Transient(`the reply ended early, at byte ${bodyPosition}`);
      return false;
    } finally {
      request.release();
      request.abort();
    }
  }

  /** Gives the offset in the file at which the body starts. */
  #checkReply(response: Response, requested: number): number {
    const { status, headers } = response;
    // Across origins a page sees Content-Range only if the host exposes it.
    const [, first = requested, total] = /^bytes (\d+)-\d+\/(\d+)?/.exec(headers.get("Content-Range") ?? "") ?? [];
    if (status === 206 && Number(first) > requested) {
      throw new FewbitsError("read-failed", `the server sent a range from byte ${first}, not from ${requested}`);
    }
    this.#checkUnchanged({
      size: status === 200 ? plainLength(response) : total === undefined ? undefined : Number(total),
      etag: headers.get("ETag")?.replace(/^W\//, ""),
      modified: headers.get("Last-Modified") ?? undefined,
    });
    const commit = headers.get("X-Repo-Commit");
    if (commit !== null && /^[0-9a-f]{40}$/.test(commit)) {
      this.url = new URL(this.url);
      this.url.pathname = this.url.pathname.replace(/^((?:\/[^/]+){1,3}\/resolve\/)[^/]+/, `$1${commit}`);
    }
    if (status === 206) return Number(first);
    // Each request costs the whole file up to its range.
    this.maxGap = Number.POSITIVE_INFINITY;
    return 0;
  }

  #checkUnchanged(found: Version): void {
    const known = this.version;
    const differs = (key: keyof Version) =>
      known[key] !== undefined && found[key] !== undefined && known[key] !== found[key];
    // Mirrors of one file may have been given it at different times.
    const hasEtags = known.etag !== undefined && found.etag !== undefined;
    if (differs("size") || differs(hasEtags ? "etag" : "modified")) throw sourceChanged();
    this.version = {
      size: known.size ?? found.size,
      etag: known.etag ?? found.etag,
      modified: known.modified ?? found.modified,
    };
  }
}

/** Doubles each time, and varies, so that many clients do not come back at once. */
function delayAfter({ retryAfter = 0, message }: Transient, failures: number): number {
  if (retryAfter > MAX_RETRY_AFTER_MILLISECONDS) {
    throw new Transient(`${message}, and asks for a wait of ${Math.ceil(retryAfter / 1000)} seconds; try again then`);
  }
  return Math.max(
    retryAfter,
    Math.min(FIRST_DELAY_MILLISECONDS * 2 ** failures, MAX_DELAY_MILLISECONDS) * (0.75 + Math.random() / 2),
  );
}
