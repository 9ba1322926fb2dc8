import { type ModelSource, type OpenOptions, openModel } from "fewbits";

export interface Row {
  name: string;
  stored: string;
  shape: readonly number[];
  firstValues: (number | bigint)[];
  checksum: string | undefined;
}

export interface Result {
  rows: Row[];
  elements: number;
  bytes: number;
  milliseconds: number;
}

/** Converts every tensor. The time covers all of it: opening, reading, converting and any hashing. */
export async function loadModel(source: ModelSource, withChecksums: boolean, options: OpenOptions): Promise<Result> {
  const start = performance.now();
  const model = await openModel(source, options);
  const result: Result = { rows: [], elements: 0, bytes: 0, milliseconds: 0 };
  try {
    for await (const { name, shape, data } of model.stream({ dtype: "float32", reuse: true })) {
      const { dtype: stored = "", byteLength = 0 } = model.tensors.get(name) ?? {};
      const checksum = withChecksums ? await sha256(data) : undefined;
      result.rows.push({ name, stored, shape, firstValues: [...data.subarray(0, 3)], checksum });
      result.elements += data.length;
      result.bytes += byteLength;
    }
  } finally {
    await model.close();
  }
  return { ...result, milliseconds: performance.now() - start };
}

async function sha256(data: BufferSource): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", data));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
