// Operations that move elements, and the tiling of work that passes a device's limits.

import { openGpu, Tensor } from "fewbits";
import { FLOATS, INTEGERS, ok, onBoth, randomTensor, range } from "./checks.js";

const WIDTHS = ["int2", "uint4", "float6_e2m3fn", "int8", "float16", "float32", "int64"];

function scattered(t) {
  const target = t.clone();
  target.slice([], [1, null, 2]).copyFrom(t.slice([], [0, -1, 2]).flip(0));
  target.select(0, 1).copyFrom(1);
  target.narrow(0, 1, 2).copyFrom(target.narrow(0, 0, 2));
  return target;
}

export const LAYOUTS = {
  async "views are copied, joined and written to in every width"(gpu) {
    for (const dtype of WIDTHS) {
      await onBoth(gpu, [randomTensor(dtype, [3, 6, 80])], {
        view: (t) => t.slice([2, null, -1], [1, 6, 2], [3, 77]),
        transposed: (t) => t.transpose().contiguous(),
        ragged: (t) => t.reshape([-1]).narrow(0, 3, 1001).contiguous(),
        joined: (t) => Tensor.concat([t, t.flip(2)], 1),
        scattered,
        scalar: (t) => t.slice(1, 2, 3).clone(),
        empty: (t) => t.narrow(1, 2, 0).clone(),
      });
    }
    await onBoth(
      gpu,
      [
        randomTensor(
          "uint8",
          range(14, () => 2),
        ),
      ],
      { "many axes": (t) => t.transpose().contiguous() },
    );
  },

  async "every type is padded, and is the result of oneHot"(gpu) {
    for (const dtype of [...FLOATS, ...INTEGERS, "float64"]) {
      const modes = WIDTHS.includes(dtype) ? ["edge", "reflect", "wrap"] : [];
      await onBoth(gpu, [randomTensor(dtype, [5, 7]), Tensor.from([3, 0, 15, 7, 7], { dtype: "int32" })], {
        constant: (t) =>
          t.pad(
            [
              [1, 2],
              [3, 9],
            ],
            { value: 1 },
          ),
        oneHot: (_, indices) => indices.oneHot(16, { dtype, on: 2, off: 1 }),
        ...Object.fromEntries(
          modes.map((mode) => [
            mode,
            (t) =>
              t.pad(
                [
                  [1, 2],
                  [3, 9],
                ],
                { mode },
              ),
          ]),
        ),
      });
    }
    const quantization = { scale: Float32Array.of(1, 2, 4), zeroPoint: 3, axis: 0 };
    await onBoth(gpu, [randomTensor("uint8", [3, 70], 0, quantization)], {
      real: (t) =>
        t.pad(
          [
            [1, 1],
            [2, 2],
          ],
          { value: 8 },
        ),
    });
  },

  async "indices of any type gather and set, from either device"(gpu) {
    for (const [dtype, indexType] of [
      ["float16", "int32"],
      ["uint4", "int64"],
      ["float32", "float32"],
      ["q4_0", "int8"],
    ]) {
      await onBoth(
        gpu,
        [
          randomTensor(dtype, [3, 9, 64]),
          Tensor.from(
            [
              [8, 0],
              [-1, -9],
            ],
            { dtype: indexType },
          ),
        ],
        {
          there: (t, indices) => t.flip(1).gather(indices, 1),
          here: (t) =>
            t.gather([
              [2, 0],
              [-1, 1],
            ]),
          last: (t, indices) => (dtype === "q4_0" ? t.clone() : t.gather(indices, -1)),
          oneHot: (_, indices) => indices.transpose().oneHot(5, { axis: 1, outOfRange: "off" }),
        },
      );
    }
  },

  async "operands broadcast, and may be the target"(gpu) {
    await onBoth(gpu, [Tensor.from(range(60), { shape: [3, 4, 5] }), Tensor.from(range(4), { shape: [4, 1] })], {
      broadcast: (a, b) => a.fma(b, 0.5),
      "in place": (a, b) => ((out) => out.add(out.flip(2), { out }).mul(b, { out }))(a.clone()),
      widened: (a) => a.cast("bfloat16").withFloat32((wide) => wide.add(0.25)),
    });
  },

  async "work beyond lowered limits is tiled"({ device }) {
    const limits = { maxStorageBufferBindingSize: 16384, maxComputeWorkgroupsPerDimension: 3 };
    const gpu = await openGpu({ device, limits });
    const { createBindGroup } = device;
    const { dispatchWorkgroups } = GPUComputePassEncoder.prototype;
    let [widest, longest] = [0, 0];
    device.createBindGroup = (descriptor) => {
      for (const { resource } of descriptor.entries) widest = Math.max(widest, resource.size ?? 0);
      return createBindGroup.call(device, descriptor);
    };
    GPUComputePassEncoder.prototype.dispatchWorkgroups = function (...counts) {
      longest = Math.max(longest, ...counts);
      dispatchWorkgroups.apply(this, counts);
    };
    try {
      const picks = Tensor.from([149, 0, 77, -3, 12], { dtype: "int32" });
      await onBoth(gpu, [randomTensor("float16", [150, 203]), picks], {
        stochastic: (t) => t.cast("float8_e5m2", { rounding: "stochastic", seed: 3 }),
        transposed: (t) => t.transpose().cast("float32"),
        gathered: (t, indices) => t.flip(0).gather(indices),
        oneHot: (_, indices) => indices.oneHot(9000, { outOfRange: "off" }),
      });
      await onBoth(gpu, [randomTensor("q6_k", [70, 512])], { blocks: (t) => t.dequantize() });
      const quantization = { scale: Float32Array.from(range(300 * 19), (at) => at + 1), axis: 1, blockSize: 8 };
      await onBoth(gpu, [randomTensor("int4", [300, 150], 0, quantization)], { scaled: (t) => t.dequantize() });
      await onBoth(gpu, [randomTensor("float6_e3m2fn", [30001])], { packed: (t) => t.flip(0).contiguous() });
    } finally {
      delete device.createBindGroup;
      GPUComputePassEncoder.prototype.dispatchWorkgroups = dispatchWorkgroups;
      gpu.close();
    }
    ok(
      widest > 8192 && widest <= 16384 && longest === 3,
      `a binding had ${widest} bytes, and a dispatch ${longest} workgroups`,
    );
  },

  async "a dispatch may have more than 65,535 workgroups"(gpu) {
    await onBoth(gpu, [randomTensor("uint8", [8200])], {
      spread: (t) => t.asStrided([8200, 8200], [0, 1]).cast("int8"),
    });
  },

  async "workgroups fit a device that allows only small ones"({ device }) {
    const { createShaderModule, limits } = device;
    const lowered = { maxComputeInvocationsPerWorkgroup: 128 };
    for (const name in limits) lowered[name] ??= limits[name];
    Object.defineProperty(device, "limits", { value: lowered, configurable: true });
    const sizes = new Set();
    device.createShaderModule = (descriptor) => {
      sizes.add(/INVOCATIONS=(\d+)/.exec(descriptor.code)[1]);
      return createShaderModule.call(device, descriptor);
    };
    const gpu = await openGpu({ device });
    try {
      await onBoth(gpu, [randomTensor("float16", [150, 203])], { wide: (t) => t.cast("float32") });
    } finally {
      delete device.createShaderModule;
      delete device.limits;
      gpu.close();
    }
    ok(`${[...sizes]}` === "128", `the workgroups had sizes ${[...sizes]}`);
  },
};
