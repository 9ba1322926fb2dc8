//! Each export works on buffers inside its own memory, as tensor handles do.

mod schemes;

use std::cell::RefCell;

use anamnesis::{F32Out, GgufType};
use bytemuck::cast_slice_mut;
use candle_core::quantized::k_quants::{self as candle, GgmlType};
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};

#[derive(Default)]
struct Buffers {
    /// Words, for their alignment.
    narrow: Vec<u32>,
    narrow_bytes: usize,
    floats: Vec<f32>,
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

fn with_buffers<T>(action: impl FnOnce(&mut [u8], &mut [f32]) -> T) -> T {
    BUFFERS.with_borrow_mut(|Buffers { narrow, narrow_bytes, floats }| {
        action(&mut cast_slice_mut(narrow)[..*narrow_bytes], floats)
    })
}

// SAFETY, for each `no_mangle`: the module has no other symbol of that name.

#[unsafe(no_mangle)]
pub extern "C" fn allocate(narrow_bytes: usize, floats: usize) {
    BUFFERS.set(Buffers {
        narrow: vec![0; narrow_bytes.div_ceil(4)],
        narrow_bytes,
        floats: vec![0.0; floats],
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn address(of_floats: bool) -> usize {
    with_buffers(|narrow, floats| if of_floats { floats.as_ptr() as usize } else { narrow.as_ptr() as usize })
}

#[unsafe(no_mangle)]
pub extern "C" fn convert(is_bfloat: bool, widens: bool) {
    with_buffers(|narrow, floats| {
        let halves: &mut [u16] = cast_slice_mut(narrow);
        match (is_bfloat, widens) {
            (true, true) => halves.reinterpret_cast::<bf16>().convert_to_f32_slice(floats),
            (true, false) => halves.reinterpret_cast_mut::<bf16>().convert_from_f32_slice(floats),
            (false, true) => halves.reinterpret_cast::<f16>().convert_to_f32_slice(floats),
            (false, false) => halves.reinterpret_cast_mut::<f16>().convert_from_f32_slice(floats),
        }
    })
}

/// Decodes, or encodes, the type with this GGML id; false if the crate cannot.
#[unsafe(no_mangle)]
pub extern "C" fn candle(id: u32, encodes: bool) -> bool {
    fn run<Block: GgmlType>(encodes: bool) {
        with_buffers(|bytes, floats| {
            // SAFETY: a block is plain numbers, for which any bytes are valid.
            let (before, blocks, _) = unsafe { bytes.align_to_mut::<Block>() };
            assert!(before.is_empty());
            if encodes { Block::from_float(floats, blocks) } else { Block::to_float(blocks, floats) }
        })
    }
    let run = match id {
        2 => run::<candle::BlockQ4_0>,
        3 => run::<candle::BlockQ4_1>,
        6 => run::<candle::BlockQ5_0>,
        7 => run::<candle::BlockQ5_1>,
        8 => run::<candle::BlockQ8_0>,
        10 => run::<candle::BlockQ2K>,
        11 => run::<candle::BlockQ3K>,
        12 => run::<candle::BlockQ4K>,
        13 => run::<candle::BlockQ5K>,
        14 => run::<candle::BlockQ6K>,
        15 => run::<candle::BlockQ8K>,
        _ => return false,
    };
    run(encodes);
    true
}

/// Like [`candle`]. Its streaming form is the one that can fill an existing buffer.
#[unsafe(no_mangle)]
pub extern "C" fn anamnesis(id: u32) -> bool {
    use GgufType::*;
    let types = [
        (2, Q4_0),
        (3, Q4_1),
        (6, Q5_0),
        (7, Q5_1),
        (8, Q8_0),
        (9, Q8_1),
        (10, Q2_K),
        (11, Q3_K),
        (12, Q4_K),
        (13, Q5_K),
        (14, Q6_K),
        (15, Q8_K),
        (16, IQ2_XXS),
        (17, IQ2_XS),
        (18, IQ3_XXS),
        (19, IQ1_S),
        (20, IQ4_NL),
        (21, IQ3_S),
        (22, IQ2_S),
        (23, IQ4_XS),
        (29, IQ1_M),
        (34, TQ1_0),
        (35, TQ2_0),
        (39, MXFP4),
        (40, NVFP4),
        (41, Q1_0),
    ];
    let Some(&(_, dtype)) = types.iter().find(|(known, _)| *known == id) else { return false };
    with_buffers(|bytes, floats| {
        let (count, mut rest) = (floats.len(), cast_slice_mut::<_, u8>(floats));
        let sink = |block: &[u8]| {
            rest.split_off_mut(..block.len()).unwrap().copy_from_slice(block);
            Ok(())
        };
        anamnesis::dequantize_gguf_blocks::<F32Out, _>(bytes, dtype, count, sink).is_ok()
    })
}
