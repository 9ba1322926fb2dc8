import * as np from "numpy-ts";
import type { Contender } from "../timing.ts";

type NDArray = ReturnType<typeof np.zeros>;

/** The input is an array of numpy-ts before the timing starts, and the result stays one. */
export function operation(
  input: Float32Array | Int8Array,
  shape: number[],
  compute: (x: NDArray) => NDArray,
): Contender {
  const x = np.zeros(shape, input instanceof Int8Array ? "int8" : "float32");
  (x.data as Float32Array).set(input);
  return {
    name: "numpy-ts",
    run: () => compute(x).dispose(),
    result() {
      const result = compute(x);
      const values = result.data.slice();
      result.dispose();
      return values;
    },
    dispose: async () => x.dispose(),
  };
}

export const { ascontiguousarray, flip, pad, transpose } = np;
