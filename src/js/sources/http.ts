import { FewbitsError } from "../errors.js";
import { type ByteSource, readFailed, sourceChanged, streamChunks } from "./source.js";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** Reads by GET with one `Range: bytes=first-last` header, the form that needs no CORS preflight. */
export class HttpSource implements ByteSource {
  readonly label: string;
  size: number | undefined;
  readonly #url: string;
  readonly #fetch: Fetch;
  #version: { etag: string | undefined; modified: string | undefined } | undefined;

  constructor(url: URL, fetcher: Fetch) {
    if (url.username !== "" || url.password !== "") {
      throw new FewbitsError(
        "invalid-argument",
        "the URL holds a user name or password; send them with the fetch option",
      );
    }
    // The query may hold a signature.
    this.label = url.protocol.startsWith("http") ? url.origin + url.pathname : `the ${url.protocol} URL`;
    this.#url = url.href;
    this.#fetch = fetcher;
  }

  async *chunks(offset: number, length: number, signal: AbortSignal): AsyncGenerator<Uint8Array, void> {
    const end = offset + length;
    let position = offset;
    // A server may answer with less than the range, so ask again for the rest.
    while (position < Math.min(end, this.size ?? end)) {
      const requested = position;
      const response = await this.#request(requested, end, signal);
      if (response.status === 416) return;
      let bodyPosition = this.#checkResponse(response, requested);
      for await (const chunk of response.body ? streamChunks(response.body, end - bodyPosition) : []) {
        const wanted = chunk.subarray(Math.max(position - bodyPosition, 0), end - bodyPosition);
        bodyPosition += chunk.length;
        position += wanted.length;
        yield wanted;
        if (position === end) return;
      }
      if (response.status === 200 || position === requested) return;
    }
  }

  async #request(start: number, end: number, signal: AbortSignal): Promise<Response> {
    const fetcher = this.#fetch;
    try {
      return await fetcher(this.#url, { headers: { Range: `bytes=${start}-${end - 1}` }, signal });
    } catch (cause) {
      throw readFailed(cause, "; check the address, the network and, in a browser, the host's CORS headers");
    }
  }

  /** Gives the offset in the file at which the body starts. */
  #checkResponse({ status, headers, type }: Response, requested: number): number {
    if (status !== 200 && status !== 206) {
      const hint = status === 401 || status === 403 ? "; send credentials with the fetch option" : "";
      throw new FewbitsError("read-failed", `the server answered with status ${status}${hint}`);
    }
    // Across origins a page sees Content-Range and Content-Encoding only if the host exposes them.
    const [, first = requested, total] = /^bytes (\d+)-\d+\/(\d+)?/.exec(headers.get("Content-Range") ?? "") ?? [];
    if (status === 206 && Number(first) > requested) {
      throw new FewbitsError("read-failed", `the server sent a range from byte ${first}, not from ${requested}`);
    }
    const hasPlainLength = status === 200 && type !== "cors" && !headers.has("Content-Encoding");
    const size = status === 206 ? total : hasPlainLength ? headers.get("Content-Length") : undefined;
    this.#checkUnchanged(headers, size ? Number(size) : undefined);
    return status === 206 ? Number(first) : 0;
  }

  #checkUnchanged(headers: Headers, size: number | undefined): void {
    const etag = headers.get("ETag")?.replace(/^W\//, "");
    const modified = headers.get("Last-Modified") ?? undefined;
    this.#version ??= { etag, modified };
    this.size ??= size;
    const differ = <T>(a: T | undefined, b: T | undefined) => a !== undefined && b !== undefined && a !== b;
    const hasEtags = etag !== undefined && this.#version.etag !== undefined;
    if (
      differ(size, this.size) ||
      (hasEtags ? etag !== this.#version.etag : differ(modified, this.#version.modified))
    ) {
      throw sourceChanged();
    }
  }
}
