/** The block types of GGML that `quantize` can make. */
export type EncodableBlockType = `q${4 | 5}_${0 | 1}` | "q8_0" | `tq${1 | 2}_0` | "mxfp4";

/** The block types of GGML. */
export type BlockType =
  | EncodableBlockType
  | `q${2 | 3 | 4 | 5 | 6 | 8}_k`
  | `iq${"1_s" | "1_m" | "2_xxs" | "2_xs" | "2_s" | "3_xxs" | "3_s" | "4_nl" | "4_xs"}`
  | "q8_1"
  | "q1_0"
  | "nvfp4";

/** The array class that holds each element type: its values, or its bits where JavaScript lacks it. */
interface Arrays extends Record<BlockType, Uint8Array<ArrayBuffer>> {
  bool: Uint8Array<ArrayBuffer>;
  int2: Uint8Array<ArrayBuffer>;
  uint2: Uint8Array<ArrayBuffer>;
  int4: Uint8Array<ArrayBuffer>;
  uint4: Uint8Array<ArrayBuffer>;
  int8: Int8Array<ArrayBuffer>;
  uint8: Uint8Array<ArrayBuffer>;
  int16: Int16Array<ArrayBuffer>;
  uint16: Uint16Array<ArrayBuffer>;
  int32: Int32Array<ArrayBuffer>;
  uint32: Uint32Array<ArrayBuffer>;
  int64: BigInt64Array<ArrayBuffer>;
  uint64: BigUint64Array<ArrayBuffer>;
  float64: Float64Array<ArrayBuffer>;
  float32: Float32Array<ArrayBuffer>;
  float16: Uint16Array<ArrayBuffer>;
  bfloat16: Uint16Array<ArrayBuffer>;
  float8_e4m3fn: Uint8Array<ArrayBuffer>;
  float8_e4m3fnuz: Uint8Array<ArrayBuffer>;
  float8_e5m2: Uint8Array<ArrayBuffer>;
  float8_e5m2fnuz: Uint8Array<ArrayBuffer>;
  float8_e8m0fnu: Uint8Array<ArrayBuffer>;
  float6_e2m3fn: Uint8Array<ArrayBuffer>;
  float6_e3m2fn: Uint8Array<ArrayBuffer>;
  float4_e2m1fn: Uint8Array<ArrayBuffer>;
}

interface Aliases {
  i8: "int8";
  u8: "uint8";
  i16: "int16";
  u16: "uint16";
  i32: "int32";
  u32: "uint32";
  i64: "int64";
  u64: "uint64";
  f64: "float64";
  f32: "float32";
  f16: "float16";
  bf16: "bfloat16";
  f8_e4m3: "float8_e4m3fn";
  f8_e4m3fnuz: "float8_e4m3fnuz";
  f8_e5m2: "float8_e5m2";
  f8_e5m2fnuz: "float8_e5m2fnuz";
  f8_e8m0: "float8_e8m0fnu";
  f6_e2m3: "float6_e2m3fn";
  f6_e3m2: "float6_e3m2fn";
  f4: "float4_e2m1fn";
}

/** An element type, named as in NumPy, ml_dtypes and GGML. */
export type DType = keyof Arrays;

type AliasOf<T> = { [A in keyof Aliases]: Aliases[A] extends T ? A : never }[keyof Aliases];

/** The spellings of the given types that input accepts: their names and those in safetensors files. */
export type DTypeName<T extends DType = DType> = T | AliasOf<T> | Uppercase<T | AliasOf<T>>;

/** The name of the type with this spelling. */
export type Canonical<Name extends string> =
  Lowercase<Name> extends keyof Aliases ? Aliases[Lowercase<Name>] : Lowercase<Name> & DType;

/** The array that a new result of this type is. */
export type ArrayOf<Name extends DTypeName> = Name extends unknown ? Arrays[Canonical<Name>] : never;

/** A typed array of the named class, over any kind of buffer. Naming it needs no `lib` setting. */
interface ArrayOfClass<Name extends string> extends ArrayBufferView {
  readonly [Symbol.toStringTag]: Name;
  readonly length: number;
}

interface OtherOuts {
  float16: "Float16Array";
  uint8: "Uint8ClampedArray";
}

/** The arrays that can receive a result of this type. */
export type OutOf<Name extends DTypeName> = Name extends unknown
  ? ArrayOfClass<ArrayOf<Name>[typeof Symbol.toStringTag] | OtherOuts[Canonical<Name> & keyof OtherOuts]>
  : never;

/** What `dtypeInfo` tells of a type. */
export interface DTypeFacts {
  readonly name: DType;
  /** For each element, with its share of a block's scales. */
  readonly bits: number;
  /** The elements that are stored as one unit. */
  readonly blockSize: number;
  /** The lowest and highest finite values; rounded for the 64-bit integers, and float32's for blocks. */
  readonly min: number;
  readonly max: number;
  readonly isFloat: boolean;
  readonly isSigned: boolean;
  readonly hasInfinity: boolean;
  readonly hasNaN: boolean;
}

/** A typed array or, where `from` is given, raw bytes. */
export type Input = ArrayBufferView | ArrayBufferLike;

export type Rounding =
  "nearest-even" | "nearest-away" | "toward-zero" | "toward-positive" | "toward-negative" | "stochastic";

/** One scale, or one for each index of `axis` or each block. */
export type Scale = number | readonly number[] | ArrayOfClass<`Float${16 | 32 | 64}Array`>;

/** One zero point, or one for each scale; never packed. */
export type ZeroPoint = Scale | ArrayOfClass<`${"Int" | "Uint"}${8 | 16 | 32}Array` | "Uint8ClampedArray">;

/** The types that quantized values can have. */
export type CodeType = Exclude<DType, "bool" | "int64" | "uint64" | "float64">;

export interface AffineOptions {
  scale?: Scale | undefined;
  zeroPoint?: ZeroPoint | undefined;
  /** Row-major; by default one axis that holds all the elements. */
  shape?: readonly number[] | undefined;
  /** The axis along which the parameters change. Negative values count from the end. */
  axis?: number | undefined;
  /** How many elements along `axis` share a parameter. The last block may be shorter. */
  blockSize?: number | undefined;
}
