// The calls that write. `trial.js` says what a call is made of.

import { clearCache, init, listCache, openModel, writeGguf, writeSafetensors } from "fewbits";
import { arrayWith, REALS } from "./arrays.js";
import * as mean from "./meaning.js";
import { verify, verifyList } from "./trial.js";

const { encoded, need, options, or, sizeOf, type } = mean;

function entryTwin(trial, entry) {
  if (trial.isTensor(entry)) return trial.twin(entry);
  const { data, dtype, shape } = mean.isTyped(entry) ? { data: entry } : options(entry, "data dtype shape");
  const [stored, lengths] = [
    type(or(dtype, mean.typeOfClass(data))),
    shape === undefined ? shape : mean.shapeOf(shape),
  ];
  const values = mean.elementsOf(data, stored, lengths);
  return mean.twinOf(stored, lengths ?? [values.length], values);
}

const writing = (write) => ({
  args(trial) {
    const meddle = () => (trial.below(12) === 0 ? trial.meddle(args) : undefined);
    const [dtype, shape, to] = [trial.pick(REALS), trial.shape(), trial.pick(REALS)];
    const tensors = {
      a: Int32Array.from(trial.values(5)),
      b: { data: encoded(trial.values(sizeOf(shape)), dtype), dtype, shape },
      c: trial.tensor("float32"),
    };
    const given = {
      out: trial.maybe("written"),
      dtype: trial.pick([undefined, to, (info) => meddle() ?? (info.dtype.includes("float") ? to : undefined)]),
      filter: trial.maybe((info) => meddle() ?? Boolean(info)),
      metadata: { note: "text" },
      saturate: trial.maybe(true),
      signal: trial.maybe(new AbortController().signal),
      onProgress: trial.maybe(meddle),
    };
    const args = [tensors, given];
    return args;
  },
  async run(source, given) {
    const { stream } = await write(source, given);
    return await openModel(
      stream ? await new Response(stream).blob() : (Object.getOwnPropertyDescriptor(given, "out").value ?? "written"),
    );
  },
  expect(trial, source, given) {
    const { filter, metadata } = options(given, "out dtype filter metadata saturate signal onProgress");
    need(typeof source === "object" && source !== null);
    const entries =
      filter?.length === 0 ? [] : Object.entries(source).map(([name, entry]) => [name, entryTwin(trial, entry)]);
    const checks = entries.map(([name, twin]) => [name, [...twin.shape], arrayWith({ ...twin, dtype: "float64" })]);
    const note = metadata?.note;
    return async (model) => {
      verify(model.tensors.size === checks.length && (note !== "text" || model.metadata.note === note), "the header");
      for (const [name, shape, check] of checks) {
        verifyList(model.tensors.get(name).shape, shape, "the shape");
        check(await model.read(name, { dtype: "float64" }));
      }
      await model.close();
    };
  },
});

export const WRITING_CALLS = {
  writeSafetensors: writing(writeSafetensors),
  writeGguf: writing(writeGguf),
  "clearCache, and init again": {
    args: () => ["https://models.test/a"],
    run: (url) =>
      init(url)
        .then(() => clearCache(url))
        .then(listCache),
    expect: () => (files) => verify(files.length === 0, "the cache is not empty"),
  },
};
