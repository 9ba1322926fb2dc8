// One GET, with the caller's headers kept to the origin that they were given for.

import { FewbitsError, messageOf } from "../../errors.js";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export interface HttpSettings {
  readonly fetch: Fetch;
  /** With lower-case names. */
  readonly headers: Readonly<Record<string, string>>;
  readonly retries: number;
  readonly stallTimeout: number;
}

export interface Reply {
  readonly response: Response;
  readonly wasRedirected: boolean;
  /** Whether a redirect made the request go without the caller's own headers. */
  readonly lostHeaders: boolean;
}

const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 20;

/**
 * On a redirect to another origin `fetch` passes on every header but `Authorization`, and workerd
 * may pass on that too. So with headers, redirects are followed here. A browser hides where one
 * leads; there the request is made with `Authorization` alone, which a browser is sure to drop.
 */
export async function get(
  url: URL,
  range: string | undefined,
  { fetch, headers }: HttpSettings,
  signal: AbortSignal,
): Promise<Reply> {
  const isBrowser = "isSecureContext" in globalThis;
  // Without "no-store", browsers make requests for one URL wait for each other, and copy it to their own cache.
  // With it, Next.js fails to prerender a page, and workerd may refuse the request.
  const uncached: RequestInit = isBrowser ? { cache: "no-store" } : {};
  const send = (to: URL, own: Record<string, string>, redirect: RequestRedirect) =>
    fetch(to.href, { headers: range ? { ...own, Range: range } : own, signal, redirect, ...uncached });
  const { authorization, ...others } = headers;
  const hasOthers = Object.keys(others).length > 0;
  const needsCare = hasOthers || (authorization !== undefined && !isBrowser);
  for (let [current, hasLeft, hops] = [url, false, 0]; needsCare; hops++) {
    const response = await send(current, hasLeft ? {} : headers, "manual");
    if (response.type === "opaqueredirect") break;
    const location = REDIRECTS.includes(response.status) ? response.headers.get("Location") : null;
    if (location === null) return { response, wasRedirected: hops > 0, lostHeaders: hasLeft && hasOthers };
    discard(response);
    current = new URL(location, current);
    hasLeft ||= current.origin !== url.origin;
    if (hops === MAX_REDIRECTS || !/^https?:$/.test(current.protocol)) {
      throw new FewbitsError("read-failed", "the server redirects in a circle, or away from HTTP");
    }
  }
  const response = await send(url, authorization === undefined ? {} : { authorization }, "follow");
  return { response, wasRedirected: response.redirected, lostHeaders: hasOthers };
}

export function discard(response: Response): void {
  response.body?.cancel().catch(() => {});
}

/** A failure that may pass. */
export class Transient extends FewbitsError {
  /** In milliseconds, if the server said. */
  readonly retryAfter: number | undefined;

  constructor(message: string, retryAfter?: number) {
    super("read-failed", message);
    this.retryAfter = retryAfter;
  }
}

export class NotFound extends FewbitsError {}

/** The runtime's own error could repeat the URL or a header, so only its words are kept, without those. */
export function networkFailure(error: unknown, url: URL, { headers }: HttpSettings): Transient {
  const { cause } = Object(error) as { cause?: unknown };
  let words = messageOf(error) + (cause instanceof Error ? `: ${cause.message}` : "");
  for (const secret of [url.search.slice(1), ...Object.values(headers)])
    if (secret) words = words.replaceAll(secret, "…");
  const hint = "check the address, the network and, in a browser, the host's CORS headers";
  return new Transient(`could not be read (${words.replace(/\?\S+/g, "")}); ${hint}`);
}

const TRANSIENT_STATUSES = [408, 425, 429, 500, 502, 503, 504];

export function statusFailure({ response: { status, headers }, wasRedirected, lostHeaders }: Reply): FewbitsError {
  const message = `the server answered with status ${status}`;
  if (TRANSIENT_STATUSES.includes(status)) return new Transient(message, retryAfter(headers));
  if (status === 404)
    return new NotFound(
      "read-failed",
      `${message}: there is no such file; check the address, and for a private file the token`,
    );
  if (status !== 401 && status !== 403) return new FewbitsError("read-failed", message);
  const advice = lostHeaders
    ? "it redirects, and headers other than Authorization do not follow; open the final address"
    : status === 401
      ? "it needs credentials, or does not exist; pass a valid token, as headers: { Authorization }"
      : "access is forbidden; check the token's rights, that a signed address has not expired, and that you have accepted a gated model's terms";
  // The address that a redirect gave may have expired, and asking again gives a new one.
  return status === 403 && wasRedirected
    ? new Transient(`${message}: ${advice}`)
    : new FewbitsError("read-failed", `${message}: ${advice}`);
}

/** The header has seconds or a date. */
function retryAfter(headers: Headers): number | undefined {
  const value = headers.get("Retry-After") ?? "";
  const milliseconds = /^\d+$/.test(value) ? 1000 * Number(value) : Date.parse(value) - Date.now();
  return milliseconds > 0 ? milliseconds : undefined;
}
