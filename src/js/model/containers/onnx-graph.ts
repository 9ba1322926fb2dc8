// Reads the messages of an ONNX file, in few requests and without its large tensors.

import { Cursor, readRange } from "../../sources/cursor.js";
import { keptSource } from "../../sources/derived.js";
import type { ByteSource } from "../../sources/source.js";
import { pauseIfDue } from "../../sources/waiting.js";
import { joined } from "../../typed-arrays.js";
import { checkRoom, OnnxWalker } from "../../wasm/fewbits.js";
import { invalid } from "../contents.js";
import { type Message, Messages } from "./onnx-messages.js";

/** Each two bytes can make two events. */
const FED_BYTES = 16 << 10;
const LEAST_BYTES = 128 << 10;
const MOST_BYTES = 8 << 20;
/** Over a network, reading through this much takes about as long as another request. */
const SKIP_BYTES = 1 << 20;
/** What has been downloaded is kept for later reads, and once there is this much, all tensors are skipped. */
const KEPT_BYTES = 24 << 20;

/** `start` is the file's first bytes. The source that it gives downloads nothing again. */
export async function readGraph(
  file: ByteSource,
  start: Uint8Array,
  signal: AbortSignal,
): Promise<[Message, ByteSource, length: number]> {
  checkRoom(0);
  const [messages, walker] = [new Messages(), new OnnxWalker()];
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
        messages.take(events.subarray(0, -4), bytes, position);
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
  return [messages.model, file.maxGap === undefined ? file : keptSource(file, kept), position];
}
