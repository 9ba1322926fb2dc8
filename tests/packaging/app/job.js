// The main job, as every project runs it: stream a model to float32.

import { openModel } from "fewbits";

export async function job(source) {
  const model = await openModel(source);
  const tensors = {};
  for await (const { name, data } of model.stream({ dtype: "float32", filter: ({ dtype }) => dtype !== "float64" })) {
    tensors[name] = [...new Uint8Array(data.buffer, data.byteOffset, data.byteLength)];
  }
  await model.close();
  return tensors;
}

/** The same, with a failure as a value that can cross to the test. */
export const outcomeOf = (source) => job(source).catch(({ code, message }) => ({ error: { code, message } }));
