// One call with arguments that have been tampered with. It must give the right answer or a FewbitsError.

import { convert, FewbitsError, memoryUsage, Tensor } from "fewbits";
import { seeded } from "../seeded.js";
import { encoded, indexAt, isTyped, need, range, sizeOf, twinOf } from "./meaning.js";

/** What the caller's own code throws. */
export const THROWN = new Error("thrown by the caller");

export function verify(condition, story) {
  if (!condition) throw new Error(story);
}

export const areEqual = (a, b) => a === b || (Number.isNaN(a) && Number.isNaN(b));

export function verifyList(found, expected, story) {
  verify(
    found.length === expected.length && found.every((value, at) => areEqual(value, expected[at])),
    `${story}: [${found}], not [${expected}]`,
  );
}

export function detach(view) {
  structuredClone(view.buffer, { transfer: [view.buffer] });
  return view;
}

/** The same array over the buffer that `make` gives. */
function over(array, make, offset = 0) {
  const buffer = make(array.byteLength + offset);
  const copy = new array.constructor(buffer, offset);
  copy.set(array);
  return copy;
}

const resizable = (length) => new ArrayBuffer(length, { maxByteLength: 2 * length });
const HARMLESS = [
  (array) => over(array, resizable),
  (array) => over(array, (length) => new ArrayBuffer(length), 8),
  (array) => over(array, (length) => new (globalThis.SharedArrayBuffer ?? ArrayBuffer)(length), 16),
  (array) => new (class extends array.constructor {})(array),
];

const NUMBERS = [Number.NaN, 1 / 0, -1 / 0, -0, 0, 1, 2, 3, -1, -2, 0.5, -1.5, 65, 1e-50, 1e300];
const HUGE = [2 ** 31, 2 ** 32, 2 ** 32 + 1, -(2 ** 31), -(2 ** 32), 2 ** 53 - 1, 2 ** 53, 2 ** 64];
const ODDITIES = [
  ...[undefined, null, true, false, "", "1", "__proto__", "toString", 1n, 2n ** 64n, Symbol("odd")].map(
    (value) => () => value,
  ),
  () => ({}),
  () => Object.create(null),
  () => ({ toString: 1, valueOf: 1 }),
  () => ({ valueOf: () => 1 }),
  () => ({ length: 2 ** 32 - 1 }),
  () => ({ [Symbol.toStringTag]: "ArrayBuffer", length: 4, byteLength: 4 }),
  () => Object.create(Float32Array.prototype),
  () => Object.create(Tensor.prototype),
  () => () => {},
  () => new Map(),
  () => ({ size: 1n }),
  () => [],
  () => [[]],
  () => [1],
  () => [0, 1],
  () => new Array(2),
  () => new Array(2 ** 32 - 1),
  () => new Array(65).fill(1),
  () => range(100).reduce((inner) => [inner], 1),
  () => Float32Array.of(1, Number.NaN),
  () => Int32Array.of(1, 0),
  () => BigInt64Array.of(1n),
  () => new Uint8Array(0),
  () => new Uint8Array(3),
  () => new ArrayBuffer(8),
  () => new DataView(new ArrayBuffer(9), 1),
  () => detach(new DataView(new ArrayBuffer(8))),
  () => detach(new Uint8Array(8)).buffer,
];

export class Trial {
  #twins = new Map();
  #held = [];
  story = [];

  constructor(seed) {
    Object.assign(this, seeded(seed));
  }

  shape = (rank = this.below(4)) => range(rank, () => this.pick([1, 2, 2, 3, 3, 4, 5, this.below(2)]));
  values = (count) => range(count, () => this.below(8));
  maybe = (value) => this.pick([value, undefined]);
  /** An index, counted from either end. */
  index = (length) => this.below(length) - this.pick([0, length]);

  /** It is freed when the trial ends. */
  hold(tensor, twin) {
    this.#held.push(tensor);
    if (twin) this.#twins.set(tensor, twin);
    return tensor;
  }

  /** Half of them are stored transposed. */
  tensor(dtype, shape = this.shape(), values = this.values(sizeOf(shape))) {
    const twin = twinOf(dtype, shape, values);
    if (this.below(2))
      return this.hold(Tensor.from(encoded(values, dtype), { dtype, shape }), { ...twin, stored: values });
    const turned = shape.toReversed();
    const stored = range(values.length, (flat) => twin.at(indexAt(turned, flat).reverse()));
    const base = this.hold(Tensor.from(encoded(stored, dtype), { dtype, shape: turned }));
    return this.hold(base.transpose(), { ...twin, stored });
  }

  isTensor = (value) => this.#twins.has(value);

  twin(value) {
    need(this.isTensor(value) && !value.isFreed);
    return this.#twins.get(value);
  }

  /** Does what a callback might, to the package and to the call's own arguments. */
  meddle(args) {
    const victims = slotsOf(args).map(([holder, key]) => Object.getOwnPropertyDescriptor(holder, key).value);
    const victim = this.pick(victims.filter((value) => this.isTensor(value) || isTyped(value)));
    const deed = this.pick(["throw", "call", "spoil", "spoil"]);
    this.story.push(deed);
    if (deed === "throw") throw THROWN;
    if (deed === "spoil" && this.isTensor(victim)) victim.free();
    else if (deed === "spoil" && victim?.length > 0 && victim.buffer instanceof ArrayBuffer) detach(victim);
    // A new tensor takes the id of a freed one, and this detaches all views of wasm memory.
    this.hold(Tensor.full([3], 9, "int8")).withBytes(() => {});
    convert(Float32Array.of(9, 9), { to: "float16" });
  }

  /** Changes one argument, or a part of one. Says whether the call must still succeed. */
  tamper(args) {
    const [holder, key] = this.pick(slotsOf(args));
    const { value, get } = Object.getOwnPropertyDescriptor(holder, key);
    if (get) return true;
    const roll = this.below(10);
    const isHarmless = isTyped(value) && value.length > 0 && roll < 3;
    holder[key] = isHarmless ? this.pick(HARMLESS)(value) : this.#replacement(value, roll);
    this.story.push(`${key} replaced`);
    return isHarmless;
  }

  #replacement(value, roll) {
    if (isTyped(value) && value.length > 0 && roll < 7) {
      const copy = over(value, resizable, 8);
      if (roll < 5) return detach(copy);
      copy.buffer.resize(this.pick([0, 8, 8 + value.BYTES_PER_ELEMENT]));
      return copy;
    }
    if (this.isTensor(value) ? roll < 7 : this.below(20) === 0)
      return this.#oddTensor(this.#twins.get(value)?.dtype ?? "float32");
    if (value?.constructor === Object && roll < 3) return { ...value, misspelt: 1 };
    if (roll < (typeof value === "number" ? 8 : 3)) return this.pick(this.pick([NUMBERS, NUMBERS, HUGE]));
    return this.pick(ODDITIES)();
  }

  #oddTensor(dtype) {
    const [kind, one] = [this.below(5), this.tensor(dtype, [], [1])];
    const spread = (shape) =>
      this.hold(
        one.asStrided(
          shape,
          shape.map(() => 0),
        ),
        { dtype, shape, at: () => 1, stored: [1] },
      );
    if (kind === 0) one.free();
    return [
      () => one,
      () => spread([2 ** 26, 2 ** 26]),
      () => spread([2 ** 40, 0]),
      () => this.tensor(dtype),
      () => this.tensor("int8"),
    ][kind]();
  }

  /** Turns an option, or an entry of a list, into a getter that meddles. */
  ambush(args) {
    const [holder, key] = this.pick(slotsOf(args).filter(([holder]) => holder !== args)) ?? [{}, 0];
    const value = holder[key];
    const get = () => this.meddle(args) ?? value;
    Object.defineProperty(holder, key, { get, enumerable: true });
  }

  release() {
    for (const tensor of this.#held) tensor.free();
  }
}

function slotsOf(holder, depth = 0) {
  const isOpen = (value) =>
    (Array.isArray(value) ? value.length < 20 : value?.constructor === Object) && !Object.isFrozen(value) && depth < 4;
  return Object.entries(Object.getOwnPropertyDescriptors(holder)).flatMap(([key, { value, enumerable }]) =>
    enumerable ? [[holder, key], ...(isOpen(value) ? slotsOf(value, depth + 1) : [])] : [],
  );
}

function shown(value, depth = 0) {
  if (ArrayBuffer.isView(value))
    return `${value.constructor.name}(${isTyped(value) ? range(value.length, (at) => value[at]) : ""})`;
  if (value instanceof Tensor) return `${value}`;
  if (typeof value !== "object" || value === null)
    return typeof value === "string" ? `"${value}"` : String(value).slice(0, 30);
  const entries =
    depth > 4
      ? []
      : Object.entries(value).map(([key, item]) => (Array.isArray(value) ? "" : `${key}: `) + shown(item, depth + 1));
  return Array.isArray(value) ? `[${entries.join(", ")}]` : `{ ${entries.join(", ")} }`;
}

/**
 * A call has `args(trial)`, which are valid; `run(...args)`; and `expect(trial, ...args)`, which throws if they have
 * no meaning, and else gives a function that verifies the result. Gives "answered" or "refused".
 */
export async function attempt(name, call, seed) {
  const before = { ...memoryUsage(), wasmBytes: 0 };
  const trial = new Trial(seed);
  let given = "";
  try {
    const args = await call.args(trial);
    let mustSucceed = !call.mayRefuse;
    for (let count = trial.pick([0, 1, 1, 1, 1, 2, 2, 3]); count > 0; count--)
      mustSucceed = trial.tamper(args) && mustSucceed;
    given = shown(args);
    let verifyResult = () => verify(false, "it took arguments that have no meaning");
    try {
      verifyResult = call.expect(trial, ...args);
    } catch (error) {
      if (trial.story.length === 0) throw error;
      mustSucceed = false;
    }
    if (trial.below(5) === 0) trial.ambush(args);
    let result;
    try {
      result = await call.run(...args);
    } catch (error) {
      const hasSpoilt = trial.story.includes("spoil") || trial.story.includes("throw");
      if (error === THROWN || (error instanceof FewbitsError && (!mustSucceed || hasSpoilt))) return "refused";
      throw error;
    }
    if (result instanceof Tensor && Object.hasOwn(result, "shape")) trial.hold(result);
    // A callback may spoil `out` after the last write to it.
    if (trial.story.includes("spoil") && (result?.isFreed || (isTyped(result) && result.length === 0)))
      return "refused";
    await verifyResult(result);
    return "answered";
  } catch (cause) {
    throw new Error(`${name}, seed ${seed}, ${given} (${trial.story.join(", ")}): ${cause?.stack ?? cause}`);
  } finally {
    trial.release();
    await call.after?.();
    verify(
      JSON.stringify({ ...memoryUsage(), wasmBytes: 0 }) === JSON.stringify(before),
      `${name}, seed ${seed}, ${given} leaks`,
    );
  }
}

/** Fails unless a good part of the calls ends each way, since the rest would then prove little. */
export async function attemptMany(name, call, { first, count }) {
  const outcomes = { answered: 0, refused: 0 };
  for (let seed = first; seed < first + count; seed++) outcomes[await attempt(name, call, seed)]++;
  verify(Math.min(outcomes.answered, outcomes.refused) > count / 25, `${name}: ${JSON.stringify(outcomes)}`);
}
