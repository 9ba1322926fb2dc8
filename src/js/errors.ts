export type ErrorCode =
  | "not-initialized"
  | "init-failed"
  | "invalid-argument"
  | "invalid-option"
  | "invalid-value"
  | "unknown-dtype"
  | "unsupported-dtype"
  | "out-of-range"
  | "size-mismatch"
  | "dtype-mismatch"
  | "quantization-mismatch"
  | "not-contiguous"
  | "wrong-device"
  | "gpu-failed"
  | "device-lost"
  | "freed"
  | "borrowed"
  | "detached-buffer"
  | "overlap"
  | "overflow"
  | "out-of-memory"
  | "limit-exceeded"
  | "unsupported-format"
  | "invalid-file"
  | "read-failed"
  | "write-failed"
  | "source-changed"
  | "not-seekable"
  | "worker-failed"
  | "unknown-tensor"
  | "closed";

/** Every error of this package. The `code` is stable; the message may be reworded. */
export class FewbitsError extends Error {
  override readonly name = "FewbitsError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** A short account of a value that the caller passed. */
export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 200 ? `${value.slice(0, 200)}…` : value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "function" && (typeof value !== "object" || value === null)) return String(value);
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  return `${/^[AEIO]/.test(kind) ? "an" : "a"} ${kind}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : typeof error === "string" ? error : describe(error);
}

/** Puts the name of the thing concerned before one of our messages. Other errors pass unchanged. */
export function about(subject: string, error: unknown): unknown {
  if (!(error instanceof FewbitsError)) return error;
  return new FewbitsError(error.code, `${subject}: ${error.message}`, error.cause ? { cause: error.cause } : {});
}
