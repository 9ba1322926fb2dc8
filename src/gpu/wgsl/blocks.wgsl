//# blocks
// GGML's blocks, read where they lie in an array<u32>. `src/kernel/blocks` describes each layout.
// `$` stands for a prefix, `?` for the array, and `` ` `` for the table of an IQ type.
// Each type has a `$_four`, which gives the float32 bits of values i to i + 3 of the block at byte `at`.
// Its products are exact and normal, so that an adapter may fuse or reorder them.

// Of values 4 * quad and on, where the blocks start at byte `start`.
fn $_quad(start: u32, quad: u32) -> vec4u {
  return $_four(start + quad / ($_VALUES / 4) * $_BYTES, quad % ($_VALUES / 4) * 4);
}

// The word that has this byte. Here no local name can hide the array's.
fn $_load($_at: u32) -> u32 {
  return ?[$_at / 4];
}

fn $_byte(at: u32) -> u32 {
  return ($_load(at) >> (at * 8)) & 255;
}

fn $_short(at: u32) -> u32 {
  return ($_load(at) >> (at * 8)) & 0xffff;
}

fn $_word(at: u32) -> u32 {
  if $_BYTES % 4 == 0 { return $_load(at); }
  return ($_load(at) >> (at * 8)) | (($_load(at + 3) << 1) << ~(at * 8));
}

fn $_widen(half: u32) -> f32 {
  let size = half & 0x7fff;
  let normal = (size << 13) + select(0x38000000u, 0x70000000, size >= 0x7c00);
  return bitcast<f32>(select(normal, bitcast<u32>(f32(i32(size)) * 0x1p-24f), size < 0x400) | ((half & 0x8000) << 16));
}

fn $_half(at: u32) -> f32 {
  return $_widen($_short(at));
}

fn $_bytes(word: u32) -> vec4u {
  return (vec4(word) >> vec4(0, 8, 16, 24)) & vec4(255);
}

// A field of each of four bytes.
fn $_fields(at: u32, shift: u32, mask: u32) -> vec4u {
  return $_bytes($_word(at) >> shift) & vec4(mask);
}

fn $_nibbles(at: u32, i: u32) -> vec4u {
  return $_fields(at + i % 16, i / 16 % 2 * 4, 15);
}

fn $_two_bits(at: u32, i: u32) -> vec4u {
  return $_fields(at + i / 128 * 32 + i % 32, i / 32 % 4 * 2, 3);
}

fn $_one_bit(at: u32, i: u32) -> vec4u {
  return $_fields(at + i % 32, i / 32, 1);
}

// Four of a byte's bits.
fn $_flags(byte: u32, i: u32) -> vec4u {
  return (vec4(byte >> (i & 4)) >> vec4(0, 1, 2, 3)) & vec4(1);
}

fn $_nibble(at: u32, n: u32) -> u32 {
  return ($_byte(at + n / 2) >> (n % 2 * 4)) & 15;
}

fn $_signed(at: u32) -> vec4u {
  return $_bytes($_word(at) ^ 0x80808080);
}

fn $_scaled(codes: vec4u, zero: i32, scale: f32) -> vec4u {
  return bitcast<vec4u>(vec4f(vec4i(codes) - zero) * scale);
}

fn $_shifted(codes: vec4u, scale: f32, offset: f32) -> vec4u {
  return bitcast<vec4u>(vec4f(vec4i(codes)) * scale + offset);
}

// IQ4's, about a zero of 128.
fn $_levels(n: vec4u) -> vec4u {
  let is_odd = (n & vec4(4)) != vec4u();
  let low = select(vec4(0x3f2d1801u), vec4(0x766a5d4fu), is_odd);
  let high = select(vec4(0xa6998d81u), vec4(0xf1d9c5b5u), is_odd);
  return (select(low, high, n > vec4(7)) >> (n * 8)) & vec4(255);
}

// Twice the sizes of E2M1 codes.
fn $_doubled(n: vec4u) -> vec4u {
  return (vec4(0xc8643210u) >> (n * 4)) & vec4(15);
}

// With the 6-bit multipliers of Q4_K and Q5_K.
fn $_six_bit_pairs(at: u32, i: u32, codes: vec4u) -> vec4u {
  let shift = i / 32 % 4 * 8;
  let early = vec2($_word(at + 4) >> shift, $_word(at + 8) >> shift);
  let rest = $_word(at + 12) >> shift;
  let late = (vec2(rest, rest >> 4) & vec2(15)) | ((early >> vec2(2)) & vec2(48));
  let pair = vec2f(vec2i(select(early & vec2(63), late, i > 127)));
  let halves = $_word(at);
  return $_shifted(codes, pair.x * $_widen(halves), pair.y * -$_widen(halves >> 16));
}

fn $_four_bits(at: u32, i: u32) -> vec4u {
  return $_fields(at + i / 64 * 32 + i % 32, i / 32 % 2 * 4, 15);
}

// From seven sign bits, where the eighth makes the count of negative values even.
fn $_even(signs: u32) -> u32 {
  return (signs & 127) | (countOneBits(signs & 127) << 7);
}

// From four codes of a table, a byte of signs, and the field `s` of the multiplier.
fn $_lattice(entry: u32, signs: u32, i: u32, s: u32, scale: f32) -> vec4u {
  let codes = $_bytes(entry);
  return $_scaled(select(codes, 256 - codes, $_flags(signs, i) != vec4u()), 128, f32(2 * s + 1) * scale);
}

//# grid
fn $_grid($_at: u32) -> u32 {
  return `[$_at];
}

//# exported
fn $(quad: u32) -> vec4f {
  return bitcast<vec4f>($_quad(0, quad));
}

// What follows are the bodies of `$_four(at: u32, i: u32) -> vec4u`.
//# q4_0
return $_scaled($_nibbles(at + 2, i), 8, $_half(at));

//# q4_1
return $_shifted($_nibbles(at + 4, i), $_half(at), $_half(at + 2));

//# q5_0
return $_scaled($_nibbles(at + 6, i) + 16 * $_flags($_byte(at + 2 + i / 8), i), 16, $_half(at));

//# q5_1
return $_shifted($_nibbles(at + 8, i) + 16 * $_flags($_byte(at + 4 + i / 8), i), $_half(at), $_half(at + 2));

//# q8_0
return $_scaled($_signed(at + 2 + i), 128, $_half(at));

//# q8_1
return $_scaled($_signed(at + 4 + i), 128, $_half(at));

//# iq4_nl
return $_scaled($_levels($_nibbles(at + 2, i)), 128, $_half(at));

//# mxfp4
// Its scales reach beyond the normal range at both ends, so exponents are added as integers.
let e = $_byte(at);
let codes = $_nibbles(at + 1, i);
let sizes = $_doubled(codes);
let moved = vec4i(bitcast<vec4u>(vec4f(sizes)) >> vec4(16)) + (i32(e) - 128) * 128;
let bits = select(vec4u(min(moved, vec4(0x7f80))) << vec4(16), sizes << vec4(e + 21), moved < vec4(128));
return select(bits | ((codes / 8) << vec4(31)), vec4u(), sizes == vec4u());

//# nvfp4
let e = $_byte(at + i / 16);
let codes = $_fields(at + 4 + i / 16 * 8 + i % 8, i / 8 % 2 * 4, 15);
let sizes = $_doubled(codes);
return $_scaled(select(sizes, 0 - sizes, codes > vec4(7)), 0, select($_widen((e & 127) << 7) * 128, 0, e == 127));

//# q1_0
return $_scaled(2 * $_flags($_byte(at + 2 + i / 8), i), 1, $_half(at));

//# tq1_0
let run = select(select(vec2(48, i / 4 % 4), vec2(32 + i % 16, i / 16 - 10), i < 240), vec2(i % 32, i / 32), i < 160);
let shifted = $_bytes($_word(at + run.x)) * select((0x1b090301u >> (8 * run.y)) & 255, 81, run.y == 4);
return $_scaled((shifted & vec4(255)) * 3 / 256, 1, $_half(at + 52));

//# tq2_0
return $_scaled($_two_bits(at, i), 1, $_half(at + 64));

//# q2_k
let pair = $_byte(at + i / 16);
return $_shifted($_two_bits(at + 16, i), f32(pair & 15) * $_half(at + 80), f32(pair >> 4) * -$_half(at + 82));

//# q3_k
let n = i / 16;
let s = (($_byte(at + 96 + n % 8) >> (n / 8 * 4)) & 15) + (($_byte(at + 104 + n % 4) >> (n / 4 * 2)) & 3) * 16;
return $_scaled($_two_bits(at + 32, i) + 4 * $_one_bit(at, i), 4, f32(i32(s) - 32) * $_half(at + 108));

//# q4_k
return $_six_bit_pairs(at, i, $_four_bits(at + 16, i));

//# q5_k
return $_six_bit_pairs(at, i, $_four_bits(at + 48, i) + 16 * $_one_bit(at + 16, i));

//# q6_k
let codes = $_fields(at + i / 128 * 64 + i % 64, i / 64 % 2 * 4, 15) + 16 * $_two_bits(at + 128, i);
return $_scaled(codes, 32, f32(i32($_byte(at + 192 + i / 16) ^ 128) - 128) * $_half(at + 208));

//# q8_k
// A subnormal scale is taken as a count of the smallest one.
let d = $_word(at);
let codes = $_signed(at + 4 + i);
let is_tiny = (d & 0x7f800000) == 0;
let tiny = bitcast<f32>(bitcast<u32>(f32(d & 0x7fffff)) | (d & 0x80000000));
let bits = $_scaled(codes, 128, select(bitcast<f32>(d), tiny, is_tiny));
let count = vec4u(abs(vec4i(codes) - 128)) * (d & 0x7fffff);
let lowered = select(bits - (149u << 23), (bits & vec4(0x80000000)) | count, count < vec4(0x800000));
return select(bits, lowered, is_tiny);

//# iq4_xs
let n = i / 32;
let s = $_nibble(at + 4, n) + (($_short(at + 2) >> (2 * n)) & 3) * 16;
return $_scaled($_levels($_nibbles(at + 8 + n * 16, i)), 128, f32(i32(s) - 32) * $_half(at));

//# iq2_xxs
let group = at + 2 + i / 32 * 8;
let word = $_word(group + 4);
let entry = $_grid($_byte(group + i / 8 % 4) * 2 + i / 4 % 2);
return $_lattice(entry, $_even(word >> (i / 8 % 4 * 7)), i, word >> 28, $_half(at) * 0.125);

//# iq2_xs
let word = $_short(at + 2 + i / 8 * 2);
let entry = $_grid(word % 512 * 2 + i / 4 % 2);
return $_lattice(entry, $_even(word >> 9), i, $_nibble(at + 66, i / 16), $_half(at) * 0.125);

//# iq2_s
let n = i / 8;
let entry = $_grid(($_byte(at + 2 + n) + (($_byte(at + 66 + n / 4) >> (n % 4 * 2)) & 3) * 256) * 2 + i / 4 % 2);
return $_lattice(entry, $_byte(at + 34 + n), i, $_nibble(at + 74, i / 16), $_half(at) * 0.125);

//# iq3_xxs
let word = $_word(at + 66 + i / 32 * 4);
let entry = $_grid($_byte(at + 2 + i / 4));
return $_lattice(entry, $_even(word >> (i / 8 % 4 * 7)), i, word >> 28, $_half(at) * 0.25);

//# iq3_s
let n = i / 4;
let entry = $_grid($_byte(at + 2 + n) + (($_byte(at + 66 + n / 8) >> (n % 8)) & 1) * 256);
return $_lattice(entry, $_byte(at + 74 + i / 8), i, $_nibble(at + 106, i / 32), $_half(at));

//# iq1_s
let word = $_short(at + 34 + i / 32 * 2);
let entry = $_grid(($_byte(at + 2 + i / 8) + ((word >> (i / 8 % 4 * 3)) & 7) * 256) * 2 + i / 4 % 2);
return $_lattice(entry - (word >> 15) * 0x02020202, 0, i, (word >> 12) & 7, $_half(at) * 0.125);

//# iq1_m
let word = $_nibble(at + 32, i / 8);
let entry = $_grid(($_byte(at + i / 8) + (word & 7) * 256) * 2 + i / 4 % 2);
let tops = (vec2($_word(at + 48), $_word(at + 52)) >> vec2(12)) & vec2(0xf000f);
let d = tops.x | (tops.y << 8);
let s = ($_short(at + 48 + i / 64 * 2) >> (i / 16 % 4 * 3)) & 7;
return $_lattice(entry - (word >> 3) * 0x02020202, 0, i, s, $_widen(d | (d >> 12)) * 0.125);
