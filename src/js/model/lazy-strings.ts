// A vocabulary as an array whose strings are decoded when they are read.

/** Keeps a leading U+FEFF, which is part of some tokens. */
export const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** Each string's length comes before it in the file. */
const LENGTH_BYTES = 8;

/** The strings that end at `ends`, of which the first has its length at `start`. */
export function lazyStrings(bytes: Uint8Array, start: number, ends: Uint32Array): readonly string[] {
  const { length } = ends;
  const string = (index: number) => utf8.decode(bytes.subarray((ends[index - 1] ?? start) + LENGTH_BYTES, ends[index]));
  const indexIn = (key: PropertyKey) => {
    const index = typeof key === "string" ? Number(key) : Number.NaN;
    return ends[index] !== undefined && String(index) === key ? index : undefined;
  };
  // The proxy makes every method of arrays work. Iteration has a short cut around it.
  const target: string[] = [];
  target.length = length;
  const shortCuts: Record<PropertyKey, unknown> = {
    *[Symbol.iterator]() {
      for (let index = 0; index < length; index++) yield string(index);
    },
    [Symbol.for("nodejs.util.inspect.custom")]: () => [...proxy],
  };
  for (const key of Reflect.ownKeys(shortCuts))
    Object.defineProperty(target, key, { value: shortCuts[key], configurable: true });
  const refuse = () => false;
  const proxy: readonly string[] = new Proxy(target, {
    get: (array, key) => {
      const index = indexIn(key);
      return index === undefined ? Reflect.get(array, key) : string(index);
    },
    has: (array, key) => indexIn(key) !== undefined || key in array,
    ownKeys: () => [...Array.from(ends, (_, index) => String(index)), "length"],
    getOwnPropertyDescriptor: (array, key) => {
      const index = indexIn(key);
      if (index === undefined) return Reflect.getOwnPropertyDescriptor(array, key);
      return { value: string(index), enumerable: true, configurable: true };
    },
    set: refuse,
    defineProperty: refuse,
    deleteProperty: refuse,
    preventExtensions: refuse,
  });
  return proxy;
}
