// The few assertions that the scenarios need, for Node and browsers alike.

import { FewbitsError } from "fewbits";

export function same(found, expected) {
  if (JSON.stringify(found) !== JSON.stringify(expected))
    throw new Error(`found ${JSON.stringify(found)}, not ${JSON.stringify(expected)}`);
}

export async function refuses(promise, code, message) {
  const error = await promise.then(
    () => new Error("no error"),
    (error) => error,
  );
  if (error instanceof FewbitsError && error.code === code && message.test(error.message)) return error;
  throw new Error(`expected ${code} ${message}, but got ${error.code}: ${error.stack}`);
}

/** Streams the host's model, which must be all of one version. */
export async function readsWhole(model, version = 0) {
  const names = [];
  for await (const { name, data } of model.stream()) {
    const first = version + (name === "b" ? 8 : 0);
    names.push([name, data.length, data.every((value, index) => value === ((first + index) << 16) >> 16)]);
  }
  same(names, [
    ["a", 3e6, true],
    ["b", 2, true],
  ]);
}

export const valuesOf = (model) =>
  Promise.all([...model.tensors.keys()].map(async (name) => (await model.read(name))[0]));

export async function eventually(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    if (tries === 300) throw new Error(`never: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}
