// Reads the messages of an ONNX file, in few requests and without its large tensors.

import { FewbitsError } from "../../errors.js";
import { Cursor, readRange } from "../../sources/cursor.js";
import { keptSource } from "../../sources/derived.js";
import type { ByteSource } from "../../sources/source.js";
import { pauseIfDue } from "../../sources/waiting.js";
import { joined } from "../../typed-arrays.js";
import { checkRoom, OnnxWalker } from "../../wasm/fewbits.js";
import { invalid } from "../contents.js";

/** Where the elements of a field are. If `isTagged`, each has a tag before it. */
export interface Data {
  readonly offset: number;
  length: number;
  readonly isTagged: boolean;
}

/** The values of each field, by its number in onnx.proto. */
export type Message = { [field: number]: unknown[] | undefined };

export const all = <Value = Message>(message: Message | undefined, field: number) =>
  (message?.[field] ?? []) as Value[];
export const last = <Value = Message>(message: Message | undefined, field: number) => all<Value>(message, field).at(-1);

const [BEGIN, END, NUMBER, TEXT, PACKED] = [0, 1, 2, 3, 4];
/** The number of `Message::Dims` in `src/format/onnx.rs`. */
const DIMS = 7;
const MAX_VALUES = 20_000_000;

/** Each two bytes can make two events. */
const FED_BYTES = 16 << 10;
const LEAST_BYTES = 128 << 10;
const MOST_BYTES = 8 << 20;
/** Over a network, reading through this much takes about as long as another request. */
const SKIP_BYTES = 1 << 20;
/** What has been downloaded is kept for later reads, and once there is this much, all tensors are skipped. */
const KEPT_BYTES = 24 << 20;

class Builder {
  readonly model: Message = {};
  readonly #open = [this.model];
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #values = 0;

  /** `bytes` start at `origin` in the file. */
  take(events: Float64Array, bytes: Uint8Array, origin: number): void {
    for (let at = 0; at < events.length; at += 4) {
      const [kind, field = 0, value = 0, length = 0] = [events[at], events[at + 1], events[at + 2], events[at + 3]];
      const message = this.#open.at(-1) as Message;
      if (kind === END) this.#open.pop();
      else if (kind === NUMBER) this.#add(message, field, value);
      else if (kind === TEXT)
        this.#add(message, field, this.#decoder.decode(bytes.subarray(value - origin, value - origin + length)));
      else if (kind === BEGIN && value === DIMS)
        this.#open.push({ 1: Object.assign(message, { [field]: all(message, field) })[field] });
      else if (kind === BEGIN) this.#open.push(this.#add(message, field, {}));
      else {
        const before = last<Data>(message, field);
        if (kind !== PACKED && before?.isTagged && before.offset + before.length === value) before.length += length;
        else this.#add(message, field, { offset: value, length, isTagged: kind !== PACKED });
      }
    }
  }

  #add<Value>(message: Message, field: number, value: Value): Value {
    if (++this.#values > MAX_VALUES)
      throw new FewbitsError("limit-exceeded", `its graph has over ${MAX_VALUES} values`);
    if (message[field]) message[field].push(value);
    else message[field] = [value];
    return value;
  }
}

/** `start` is the file's first bytes. The source that it gives downloads nothing again. */
export async function readGraph(
  file: ByteSource,
  start: Uint8Array,
  signal: AbortSignal,
): Promise<[Message, ByteSource, length: number]> {
  checkRoom(0);
  const [builder, walker] = [new Builder(), new OnnxWalker()];
  const kept: [number, Uint8Array][] = [[0, start]];
  let [window, windowAt, reach, keptBytes] = [start, 0, LEAST_BYTES, 0];
  let [position, needed, mayEnd] = [0, 1, 0];
  // A host that ignores ranges is asked only once.
  const pass =
    file.maxGap === Number.POSITIVE_INFINITY ? new Cursor(file, 0, Number.MAX_SAFE_INTEGER, signal) : undefined;
  const read = async (offset: number, length: number) => {
    if (pass === undefined) return await readRange(file, offset, length, signal);
    const bytes = new Uint8Array(length);
    await pass.skipTo(offset);
    return bytes.subarray(0, await pass.fill(bytes));
  };
  try {
    for (;;) {
      await pauseIfDue();
      signal.throwIfAborted();
      const end = windowAt + window.length;
      if (position + needed <= end) {
        const bytes = window.subarray(position - windowAt, position - windowAt + Math.max(needed, FED_BYTES));
        checkRoom(bytes.length + 64 * FED_BYTES);
        const events = walker.feed(bytes);
        builder.take(events.subarray(0, -4), bytes, position);
        [position = 0, needed = 0, mayEnd = 0] = events.subarray(-4);
        continue;
      }
      const [gap, keeps] = [position - end, file.maxGap !== undefined && keptBytes < KEPT_BYTES];
      const readsOn = gap <= 0 || (keeps && gap < SKIP_BYTES);
      reach = readsOn && keeps ? Math.min(4 * Math.max(reach, gap), MOST_BYTES) : LEAST_BYTES;
      const offset = readsOn ? end : position;
      const fresh =
        position + needed > (file.size ?? Number.POSITIVE_INFINITY)
          ? new Uint8Array()
          : await read(offset, position + needed + reach - offset);
      if (offset + fresh.length < position + needed) break;
      if (keeps) kept.push([offset, fresh]);
      keptBytes += fresh.length;
      [window, windowAt] = gap < 0 ? [joined([window.subarray(gap), fresh]), position] : [fresh, offset];
    }
  } finally {
    walker.free();
    await pass?.close();
  }
  if (!mayEnd || needed > 1 || position !== (file.size ?? position))
    throw invalid(`the file is truncated: it ends inside the field at or before byte ${position}`);
  return [builder.model, file.maxGap === undefined ? file : keptSource(file, kept), position];
}
