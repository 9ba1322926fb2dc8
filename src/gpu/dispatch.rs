//! Cuts a job into tiles that fit the device's limits, and records a dispatch for each.

use alloc::vec::Vec;

use wasm_bindgen::prelude::*;
use web_sys::{GpuBindGroupEntry, GpuBuffer, GpuBufferBinding};

use super::buffer::Buffer;
use super::context::{Context, Dispatch, SLOT_WORDS, STORAGE};
use super::recipe::Recipe;
use super::shader::{Access, Shader, Store};
use super::tile::{Axis, INNER, NUMBERING, TARGET, TRACKS, Tile, WINDOW};
use crate::dtype::{DTYPES, DType, UINT8};
use crate::error::Result;
use crate::kernel::Element;
use crate::tensor::{Job, Kernel, Remote};

/// As in `walk.wgsl`.
const MAX_RANK: usize = 12;
/// Shaders count bits in a u32.
const MAX_BINDING_BYTES: u64 = 1 << 28;
/// A shorter row is not worth a dispatch for each of its ragged ends.
const LONG_ROW: u64 = 64;

#[derive(Clone, Copy)]
struct Operand<'a> {
    dtype: &'static DType,
    /// Without one, every element has the code `constant`.
    buffer: Option<&'a Buffer>,
    constant: u64,
}

struct Work<'a> {
    context: &'a Context,
    kernel: Kernel,
    recipe: Recipe,
    /// The target, and then the inputs.
    operands: [Operand<'a>; 4],
}

pub fn run(target: &Buffer, job: &Job) -> Result<()> {
    let Job { kernel, inputs, .. } = *job;
    let recipe = Recipe::new(kernel, inputs[0].dtype(), job.target.dtype())?;
    let mut operands = [Operand { dtype: UINT8, buffer: None, constant: 0 }; 4];
    let (mut layouts, mut is_shared) = ([None; TRACKS], false);
    for (track, tensor) in [job.target].into_iter().chain(inputs).enumerate() {
        let (dtype, buffer) = (tensor.dtype(), Buffer::of(tensor));
        operands[track] = Operand { dtype, buffer, constant: 0 };
        if let Some(buffer) = buffer {
            buffer.check()?;
            is_shared |= buffer.is_shared();
            layouts[track] = Some(tensor.layout());
        } else {
            operands[track].constant = tensor.first_bytes() & u64::MAX >> (64 - dtype.bits());
        }
    }
    layouts[NUMBERING] = Some(job.numbering).filter(|_| !recipe.is_move);
    let window = match kernel {
        Kernel::Gather { length, stride } => Axis { length, strides: [0, stride, 0, 0, 0] },
        _ => Axis { length: 1, ..Axis::default() },
    };
    let mut tile = Tile::new(layouts, window);
    if recipe.is_move {
        // Few types mean few pipelines, and wide ones mean little work.
        let mut bits = operands[TARGET].dtype.bits();
        while bits < 32 && bits != 6 && tile.pair_up() {
            bits *= 2;
        }
        let Some(dtype) = DTYPES.iter().find(|dtype| dtype.bits() == bits) else { unreachable!() };
        (operands[0].dtype, operands[1].dtype) = (dtype, dtype);
    }
    Work { context: &target.context, kernel, recipe, operands }.cut(&tile);
    // The app may use or destroy its buffer as soon as this call returns.
    if is_shared {
        target.context.flush();
    }
    Ok(())
}

#[inline(never)]
fn add_entry(
    entries: &mut Vec<GpuBindGroupEntry>,
    number: usize,
    buffer: &GpuBuffer,
    offset: u64,
    size: Option<u64>,
) {
    let binding = GpuBufferBinding::new(buffer);
    binding.set_offset_f64(offset as f64);
    if let Some(size) = size {
        binding.set_size_f64(size as f64);
    }
    entries.push(GpuBindGroupEntry::new_with_gpu_buffer_binding(number as u32, &binding));
}

impl Work<'_> {
    fn cut(&self, tile: &Tile) {
        let limits = self.context.limits;
        let is_too_wide = |&track: &usize| {
            let Operand { dtype, buffer, .. } = self.operands[track];
            buffer.is_some()
                && tile.binding(track, dtype.element).size > limits.binding_bytes.min(MAX_BINDING_BYTES)
        };
        let is_too_long = tile.count().div_ceil(limits.invocations) > (limits.workgroups as u64).pow(2);
        let axis = match (0..4).find(is_too_wide) {
            Some(track) => tile.widest_axis(track),
            None if is_too_long => tile.widest_axis(TARGET),
            None if tile.axes.len() > INNER + MAX_RANK => tile.axes.len() - 1,
            None => return self.cut_rows(tile),
        };
        let length = tile.axes[axis].length;
        let middle = if length >= 32 { length / 32 * 16 } else { length / 2 };
        self.cut(&tile.part(axis, 0, middle));
        self.cut(&tile.part(axis, middle, length));
    }

    /// Most of each row goes by whole words where it can, and the rest element by element.
    fn cut_rows(&self, tile: &Tile) {
        let (Axis { length, strides }, bits) = (tile.axes[INNER], self.operands[TARGET].dtype.bits());
        let per_word = (32 / bits).max(1) as i64;
        let head = (-tile.starts[TARGET]).rem_euclid(per_word);
        let group = per_word.max(4) as u64;
        let end = head as u64 + length.saturating_sub(head as u64) / group * group;
        let gathers_rows = match self.kernel {
            Kernel::Gather { length, .. } => strides[2] == 0 && tile.axes[WINDOW].length == length,
            _ => true,
        };
        let has_words = self.recipe.is_quick
            && gathers_rows
            && !matches!(bits, 6 | 64)
            && strides[TARGET] == 1
            && tile.is_aligned(TARGET, per_word, head)
            && (length >= LONG_ROW || (head, end) == (0, length));
        if !has_words {
            return self.record(tile, false);
        }
        for (start, stop, by_words) in
            [(0, head as u64, false), (head as u64, end, true), (end, length, false)]
        {
            if start < stop {
                self.record(&tile.part(INNER, start, stop), by_words);
            }
        }
    }

    fn record(&self, tile: &Tile, by_words: bool) {
        let (context, recipe, axes) = (self.context, &self.recipe, &tile.axes[INNER..]);
        let types = self.operands.map(|operand| operand.dtype);
        let access = |track| self.access(tile, track, by_words);
        let bits = types[TARGET].bits() as u64;
        let (store, group) = match by_words {
            true if bits == 32 && tile.is_aligned(TARGET, 4, 0) => (Store::Vector, 4),
            true => (Store::Words, (32 / bits).max(4)),
            false => (Store::Singles, if bits == 6 { 16 } else { (32 / bits).max(1) }),
        };
        let gathers = matches!(self.kernel, Kernel::Gather { .. });
        let shader = Shader {
            recipe,
            types,
            accesses: [1, 2, 3].map(access),
            store,
            group,
            rank: axes.len(),
            gathers,
        };
        let slot = context.next_slot();
        let pipeline = shader.pipeline(context);

        let workgroups = tile.count().div_ceil(group * context.limits.invocations);
        let rows = workgroups.div_ceil(context.limits.workgroups.into());
        let columns = workgroups.div_ceil(rows);
        let (mut uniforms, mut entries) = ([0; SLOT_WORDS], Vec::with_capacity(7));
        let mut bind = |number: usize, buffer: &GpuBuffer, offset: u64, size: Option<u64>| {
            add_entry(&mut entries, number, buffer, offset, size)
        };
        let mut skip = 0;
        for (track, &Operand { dtype, buffer, constant }) in self.operands.iter().enumerate() {
            (uniforms[4 + track], uniforms[8 + track]) = (constant as u32, (constant >> 32) as u32);
            let Some(buffer) = buffer else { continue };
            let binding = tile.binding(track, dtype.element);
            bind(track, &buffer.raw, binding.offset, Some(binding.size));
            uniforms[track] = (tile.starts[track] - binding.first_element) as u32;
            skip += binding.skip;
            buffer.used.set(context.now.get());
            if track == TARGET {
                buffer.written.set(context.now.get());
            }
        }
        bind(4, &context.uniforms, (4 * SLOT_WORDS * slot) as u64, Some(4 * SLOT_WORDS as u64));
        if recipe.check.is_some() {
            bind(5, &context.faults, 0, None);
        }
        if let Some(grid) = self.grid() {
            bind(6, &grid, 0, None);
        }

        let window = tile.axes[WINDOW];
        let extent =
            if let Kernel::CheckIndices { length, .. } = self.kernel { length } else { window.length };
        // The fields of `Job` in `walk.wgsl`, from `key` on.
        uniforms[12..26].copy_from_slice(&[
            recipe.key as u32,
            (recipe.key >> 32) as u32,
            recipe.mode,
            recipe.overflow,
            recipe.guards.into(),
            extent as u32,
            tile.least as u32,
            window.strides[1] as u32,
            tile.starts[NUMBERING] as u32,
            tile.count() as u32,
            axes.len() as u32,
            (columns * context.limits.invocations) as u32,
            skip as u32,
            slot as u32,
        ]);
        for (fields, axis) in uniforms[28..].as_chunks_mut::<8>().0.iter_mut().zip(axes) {
            fields[..TRACKS].copy_from_slice(&axis.strides.map(|stride| stride as u32));
            fields[TRACKS] = axis.length as u32;
        }
        let dispatch = Dispatch { pipeline, entries, workgroups: [columns as u32, rows as u32] };
        context.record(dispatch, &uniforms, recipe.check);
    }

    #[inline(never)]
    fn access(&self, tile: &Tile, track: usize, by_words: bool) -> Access {
        let Operand { dtype, buffer, .. } = self.operands[track];
        match tile.axes[INNER].strides[track] {
            _ if buffer.is_none() => Access::Constant,
            0 if by_words => Access::Repeated,
            1 if by_words && dtype.bits() != 6 && tile.is_aligned(track, 4, 0) => Access::Run,
            _ => Access::Strided,
        }
    }

    /// That of the first input, if it is of an IQ type.
    fn grid(&self) -> Option<GpuBuffer> {
        let (context, dtype) = (self.context, self.operands[1].dtype);
        let Element::Block(format) = dtype.element else { return None };
        let (key, mut grid) = (JsValue::from(dtype.name), None);
        format.with_grid(&mut |bytes| {
            if context.cache.get(&key).is_undefined() {
                let buffer = context.create_buffer(bytes.len() as u64, STORAGE);
                context.write(&buffer, 0, bytes);
                context.cache.set(&key, &buffer);
            }
            grid = Some(context.cache.get(&key).unchecked_into());
        });
        grid
    }
}
