
// How invocations walk a tile. A vec4u of places has the target's in x, and those of the three
// inputs in y, z and w; in the sections for an input, `$` stands for its letter. All sums wrap, so
// strides may be negative.

struct Axis { strides: vec4u, step: u32, length: u32 }

// As `dispatch.rs` writes it.
struct Job {
  start: vec4u,
  // The inputs that are one value.
  low: vec4u,
  high: vec4u,
  key: vec2u,
  mode: u32,
  // The code for a value beyond the target's range.
  overflow: u32,
  guards: u32,
  // For indices: how many places they may name, the first that this tile holds, and the stride of those.
  extent: u32,
  least: u32,
  stride: u32,
  // The number of the first element.
  first: u32,
  count: u32,
  rank: u32,
  // Invocations in a row of the dispatch.
  width: u32,
  // The bytes before the first block.
  skip: u32,
  slot: u32,
  // From the innermost.
  axes: array<Axis, 12>,
}

@group(0) @binding(4) var<uniform> job: Job;

struct Place { at: vec4u, index: u32, rest: u32 }

fn advance(place: Place, axis: Axis, is_last: bool) -> Place {
  var rest = 0u;
  if !is_last { rest = place.rest / axis.length; }
  let by = place.rest - rest * axis.length;
  return Place(place.at + by * axis.strides, place.index + by * axis.step, rest);
}

// RANK stops at 4, where a loop takes over.
fn locate(element: u32) -> Place {
  var place = advance(Place(job.start, job.first, element), job.axes[0], RANK == 1);
  if RANK > 1 { place = advance(place, job.axes[1], RANK == 2); }
  if RANK == 3 { place = advance(place, job.axes[2], true); }
  if RANK > 3 {
    for (var axis = 2u; axis < job.rank; axis++) { place = advance(place, job.axes[axis], false); }
  }
  return place;
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let first = (id.y * job.width + id.x) * GROUP;
  if first < job.count {
    work(first);
    report();
  }
}

//# checked
@group(0) @binding(5) var<storage, read_write> faults: array<atomic<u32>>;

fn report() {
  if any(refused != vec2u()) {
    atomicMax(&faults[2 * job.slot], refused.x);
    atomicMax(&faults[2 * job.slot + 1], refused.y);
  }
}

//# unchecked
fn report() {}

//# quads
// The results for four neighbours of one row, from its `done`th element after `place`.
fn quad(place: Place, done: u32) -> vec4u {
  let axis = job.axes[0];
  let at = place.at + done * axis.strides;
  let z = four_z(at.z, axis.strides.z);
  let w = four_w(at.w, axis.strides.w);
  let y = four_y(at.y + select(0, z.x * job.stride, GATHERS), axis.strides.y);
  let index = place.index + (done + vec4(0, 1, 2, 3)) * axis.step;
  return vec4(
    short(y.x, z.x, w.x, index.x), short(y.y, z.y, w.y, index.y),
    short(y.z, z.z, w.z, index.z), short(y.w, z.w, w.w, index.w),
  ) & vec4(mask(TO.bits));
}

fn short(y: u32, z: u32, w: u32, index: u32) -> u32 {
  return apply(vec2(y, 0), vec2(z, 0), vec2(w, 0), index).x;
}

//# store_vector
@group(0) @binding(0) var<storage, read_write> output: array<vec4u>;

fn work(first: u32) {
  let place = locate(first);
  output[place.at.x / 4] = quad(place, 0);
}

//# store_words
@group(0) @binding(0) var<storage, read_write> output: array<u32>;

fn packed(codes: vec4u) -> u32 {
  let moved = codes << (vec4(0, 1, 2, 3) * (TO.bits % 16));
  return moved.x | moved.y | moved.z | moved.w;
}

fn work(first: u32) {
  let place = locate(first);
  let at = place.at.x * TO.bits / 32;
  let codes = quad(place, 0);
  if TO.bits == 32 {
    output[at] = codes.x;
    output[at + 1] = codes.y;
    output[at + 2] = codes.z;
    output[at + 3] = codes.w;
  } else if TO.bits == 16 {
    output[at] = codes.x | (codes.y << 16);
    output[at + 1] = codes.z | (codes.w << 16);
  } else {
    var word = packed(codes);
    if GROUP > 4 {
      for (var done = 4u; done < GROUP; done += 4) { word |= packed(quad(place, done)) << (done * TO.bits); }
    }
    output[at] = word;
  }
}

//# singles
// Any elements, one by one. Other invocations may own the rest of a word, hence the atomics.
@group(0) @binding(0) var<storage, read_write> output: array<atomic<u32>>;

// The place of a word, the bits of it that are settled, and their values.
var<private> pending: vec3u;

fn commit() {
  if pending.y == 0xffffffff {
    atomicStore(&output[pending.x], pending.z);
  } else if pending.y != 0 {
    atomicAnd(&output[pending.x], ~pending.y);
    atomicOr(&output[pending.x], pending.z);
  }
}

fn put(at: u32, bits: u32, values: u32) {
  if at != pending.x {
    commit();
    pending = vec3(at, 0, 0);
  }
  pending |= vec3(0, bits, values & bits);
}

fn work(first: u32) {
  for (var element = first; element < min(first + GROUP, job.count); element++) {
    let place = locate(element);
    let z = one_z(place.at.z);
    let picked = select(0, z.x - job.least, GATHERS);
    if GATHERS & (picked >= job.extent) { continue; }
    let code = apply(one_y(place.at.y + picked * job.stride), z, one_w(place.at.w), place.index);
    let bit = place.at.x * TO.bits;
    let bits = mask(TO.bits);
    put(bit / 32, bits << bit, code.x << bit);
    if TO.bits == 64 { put(bit / 32 + 1, bits, code.y); }
    if TO.bits == 6 {
      if bit % 32 > 26 { put(bit / 32 + 1, bits >> (0 - bit), code.x >> (0 - bit)); }
    }
  }
  commit();
}

//# constant
fn one_$(at: u32) -> vec2u {
  return vec2(job.low.$, job.high.$);
}

//# elements
fn one_$(at: u32) -> vec2u {
  let bit = at * BITS_$;
  var code = vec2(input_$[bit / 32] >> bit, 0);
  if BITS_$ == 6 { code.x |= (input_$[(bit + 5) / 32] << 1) << ~bit; }
  if BITS_$ == 64 { code.y = input_$[bit / 32 + 1]; }
  return vec2(code.x & mask(BITS_$), code.y);
}

//# block_elements
fn one_$(at: u32) -> vec2u {
  return vec2(block_quad(job.skip, at / 4)[at % 4], 0);
}

//# repeated
fn four_$(at: u32, stride: u32) -> vec4u {
  return vec4(one_$(at).x);
}

//# strided
fn four_$(at: u32, stride: u32) -> vec4u {
  return vec4(one_$(at).x, one_$(at + stride).x, one_$(at + 2 * stride).x, one_$(at + 3 * stride).x);
}

// The runs start at a multiple of four elements.
//# run_of_words
fn four_$(at: u32, stride: u32) -> vec4u {
  return input_$[at / 4];
}

//# run_of_halves
fn four_$(at: u32, stride: u32) -> vec4u {
  return (input_$[at / 4].xxyy >> vec4(0, 16, 0, 16)) & vec4(0xffff);
}

//# run_in_word
fn four_$(at: u32, stride: u32) -> vec4u {
  let bit = at * BITS_$;
  let word = input_$[bit / 32] >> select(bit, 0, BITS_$ == 8);
  return (vec4(word) >> (vec4(0, 1, 2, 3) * BITS_$)) & vec4(mask(BITS_$));
}

//# run_in_block
fn four_$(at: u32, stride: u32) -> vec4u {
  return block_quad(job.skip, at / 4);
}
