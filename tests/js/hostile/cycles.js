// A model is opened, read, aborted and closed, over and over. This runs in Node and in a page.

import { FewbitsError, memoryUsage, openModel } from "fewbits";
import { verify } from "./trial.js";

/** For V8. The heap would otherwise swell and shrink with compiled code. */
export const STEADY_FLAGS = ["--expose-gc", "--no-opt", "--no-maglev", "--no-sparkplug", "--no-flush-bytecode"];

const REASON = new Error("aborted by the caller");
/** It outlives every model, as that of a page does. */
const lasting = new AbortController();

/** A host that honours ranges. */
const serving =
  (file) =>
  async (_, { headers }) => {
    const [first, last] = headers.Range.match(/\d+/g).map(Number);
    const body = file.slice(first, last + 1);
    return new Response(body, {
      status: 206,
      headers: { "Content-Range": `bytes ${first}-${first + body.length - 1}/${file.length}` },
    });
  };

/** Each gives the arguments of `openModel`. */
export const sourcesOf = (file) => [
  () => [file],
  () => [new Blob([file])],
  () => [{ size: file.length, read: async (offset, length) => file.slice(offset, offset + length) }],
  () => ["https://models.test/model", { fetch: serving(file) }],
];

/** The abort comes at another moment each time: while opening, reading, loading or streaming, or not at all. */
async function cycle(index, source, device) {
  const [input, options] = source();
  const controller = new AbortController();
  let reports = 0;
  const onProgress = () => ++reports === index % 7 && controller.abort(REASON);
  const opening = openModel(input, {
    ...options,
    onProgress,
    signal: index % 7 === 6 ? lasting.signal : controller.signal,
  });
  if (index % 7 === 0) queueMicrotask(() => controller.abort(REASON));
  const model = await opening.catch((error) => verify(error === REASON, error));
  if (model === undefined) return { isAborted: true };
  const [name] = [...model.tensors.values()].filter(({ byteLength }) => byteLength > 0).map(({ name }) => name);
  const load = () => model.load(name, { device }).then((tensor) => tensor.free());
  const outcomes = await Promise.allSettled([
    model.read(name),
    load(),
    model.stream({ filter: (info) => info.name === name }).next(),
  ]);
  outcomes.push(...(await Promise.allSettled([load(), model.read(name), model.close()])));
  const errors = outcomes.flatMap(({ reason }) => reason ?? []);
  for (const error of errors)
    verify(error === REASON || (error instanceof FewbitsError && error.code === "closed"), error.stack);
  return { model: new WeakRef(model), isAborted: errors.includes(REASON) };
}

/** `measure` collects garbage, and gives bytes or counts by name. Gives how much each has grown over a thousand cycles. */
export async function growthOver(sources, measure, device = "cpu") {
  const repeat = async (count) => {
    const results = [];
    for (let first = 0; first < count; first += 10)
      results.push(
        ...(await Promise.all(
          Array.from({ length: 10 }, (_, at) => cycle(first + at, sources[(first + at) % sources.length], device)),
        )),
      );
    const aborted = results.filter(({ isAborted }) => isAborted).length;
    verify(aborted > count / 4 && aborted < count, `${aborted} of ${count} were aborted`);
    await measure();
    verify(
      results.every(({ model }) => !model?.deref()),
      "a closed model is still held",
    );
  };
  // Code is compiled, and buffers reach their size.
  await repeat(300);
  const before = { ...(await measure()), ...memoryUsage() };
  await repeat(1000);
  const after = { ...(await measure()), ...memoryUsage() };
  return Object.fromEntries(Object.keys(after).map((name) => [name, after[name] - before[name]]));
}
