// The calls on models. `trial.js` says what a call is made of.

import { openModel } from "fewbits";
import { initializer, npy, onnx, safetensors } from "../../../bench/checkpoints/files.ts";
import { arrayWith, blank, REALS } from "./arrays.js";
import * as mean from "./meaning.js";
import { tensorWith } from "./tensors.js";
import { verify } from "./trial.js";

const { encoded, need, options, or, place, range, type } = mean;

const VALUES = range(12, (index) => 2 * (index % 7));
const WEIGHT = mean.twinOf("float32", [3, 4], VALUES);
const halved = VALUES.map((value) => value / 2);
const ONNX = onnx([
  initializer("a_quantized", 3, [3, 4], encoded(halved, "int8")),
  initializer("a_scale", 1, [], Float32Array.of(2)),
]);
const turned = range(12, (at) => WEIGHT.at([at % 3, Math.floor(at / 3)]));

/** Each has the weight under the name beside it, and is read by another path. */
const FILES = [
  ["a", safetensors([["a", "F32", [3, 4], encoded(VALUES, "float32")]])],
  ["arr_0", npy("<f4", true, [3, 4], encoded(turned, "float32"))],
  ["a_quantized", ONNX],
];

/** The models of the trial under way. */
const opened = [];
const closeAll = () => Promise.all(opened.splice(0).map((model) => model.close()));

function sourceOf(trial, file, meddle) {
  const read = async (offset, length) => meddle() ?? file.slice(offset, offset + Math.min(length, 97));
  return trial.pick([
    () => file.slice(),
    () => new Blob([file]),
    () => [new File([file], "model")],
    () => ({ size: file.length, read }),
  ])();
}

/** Gives the arguments of a method, after the model. Its callbacks sometimes meddle with them, or with the model. */
const onModel = (rest) => async (trial) => {
  const [name, file] = trial.pick(FILES);
  const [args, reads] = [[], []];
  const meddle = () => {
    const deed = args.length > 0 ? trial.below(8) : undefined;
    if (deed === 0) trial.meddle(args);
    if (deed === 1 && trial.story.push("spoil")) model.close();
    if (deed === 2 && reads.length < 3) reads.push(model.read(name).catch(() => {}));
  };
  const model = await openModel(sourceOf(trial, file, meddle), { onProgress: meddle });
  opened.push(model);
  trial.model = model;
  trial.name = name;
  args.push(...rest(trial, name, meddle));
  return args;
};

const readAs = (dtype = "float32") => need(mean.isFloat(type(dtype))) ?? { ...WEIGHT, dtype };

export const loadCall = (devices) => ({
  args: onModel((trial, name) => [
    name,
    { dtype: trial.pick(REALS.slice(0, 3)), saturate: trial.maybe(true), device: trial.pick(devices) },
  ]),
  run: (...args) => opened[0].load(...args),
  expect(trial, name, given) {
    const { dtype, device } = options(given, "dtype saturate device");
    need(name === trial.name && [undefined, "cpu", ...devices].includes(device));
    return tensorWith(dtype === undefined && name === "a_quantized" ? { ...WEIGHT, dtype: "int8" } : readAs(dtype));
  },
  after: closeAll,
});

export const MODEL_CALLS = {
  openModel: {
    args(trial) {
      const [name, file] = trial.pick(FILES);
      const meddle = () => (trial.below(8) === 0 ? trial.meddle(args) : undefined);
      const given = {
        signal: new AbortController().signal,
        onProgress() {},
        headers: { a: "b" },
        fetch() {},
        cache: false,
      };
      const args = [
        sourceOf(trial, file, meddle),
        { ...given, retries: 1, stallTimeout: 100, config: {}, raw: false, workers: 0 },
      ];
      trial.name = name;
      return args;
    },
    async run(...args) {
      opened.push(await openModel(...args));
      return opened[0].read([...opened[0].tensors.keys()][0], { dtype: "float32" });
    },
    expect(trial, _, given) {
      const { raw } = options(given, "signal onProgress headers fetch cache retries stallTimeout config raw workers");
      return arrayWith(raw && trial.name === "a_quantized" ? mean.twinOf("float32", [12], halved) : WEIGHT);
    },
    after: closeAll,
  },
  read: {
    args: onModel((trial, name) => {
      const indices = trial.pick([Array, Int32Array]).from(range(3, () => trial.index(3)));
      const [dtype, picked] = [trial.pick(REALS), trial.pick([{}, { rows: [0, 3] }, { indices }])];
      return [name, { dtype, saturate: trial.maybe(true), out: trial.maybe(blank(dtype, 12)), ...picked }];
    }),
    run: (...args) => opened[0].read(...args),
    expect(trial, name, given) {
      const { dtype, out, rows = [null, null], indices } = options(given, "dtype saturate rows indices out");
      need(name === trial.name && Array.isArray(rows) && rows.length === 2);
      const row = (value, most) => place(typeof value === "bigint" ? Number(value) : value, 3, most);
      const [first, stop] = [row(rows[0] ?? 0, 3), row(rows[1] ?? 3, 3)];
      const all = or(
        indices,
        range(mean.whole(stop - first, 0), (at) => first + at),
      );
      const picks = mean.list(mean.isTyped(all) ? [...all] : all, (index) => row(index, 2));
      return arrayWith(
        { ...readAs(dtype), shape: [picks.length, 4], at: ([at, column]) => WEIGHT.at([picks[at], column]) },
        out,
      );
    },
    after: closeAll,
  },
  load: loadCall([undefined, "cpu"]),
  stream: {
    args: onModel((trial, name, meddle) => [
      {
        dtype: trial.pick(REALS),
        saturate: trial.maybe(true),
        reuse: trial.maybe(true),
        filter: (info) => meddle() ?? info.name === name,
      },
    ]),
    async run(given) {
      const results = [];
      for await (const { name, data } of opened[0].stream(given)) results.push([name, data.slice()]);
      return new Map(results);
    },
    expect(trial, given) {
      const { dtype, filter } = options(given, "dtype saturate reuse filter");
      const check = arrayWith(readAs(dtype));
      return (results) =>
        filter?.length === 0 ? verify(results.size === 0, "it was not filtered") : check(results.get(trial.name));
    },
    after: closeAll,
  },
};
