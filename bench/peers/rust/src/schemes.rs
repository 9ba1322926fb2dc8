//! anamnesis's decoders of packed checkpoints. They always allocate their result.

use std::cell::RefCell;

use anamnesis::{Dtype, F32Out as Out};

thread_local! {
    static PARTS: RefCell<Vec<Vec<u8>>> = RefCell::default();
    static RESULT: RefCell<Vec<u8>> = RefCell::default();
}

// SAFETY, for each `no_mangle`: the module has no other symbol of that name.

/// Gives the address of a new part.
#[unsafe(no_mangle)]
pub extern "C" fn add_part(length: usize) -> usize {
    PARTS.with_borrow_mut(|parts| parts.push_mut(vec![0; length]).as_ptr() as usize)
}

/// Gives the address of the result. The settings are those of `bench/checkpoints/cases.ts`.
#[unsafe(no_mangle)]
pub extern "C" fn decode_scheme(decoder: u32, bits: u8, rows: usize, columns: usize) -> usize {
    RESULT.take();
    let result = PARTS.with_borrow(|parts| {
        let (codes, scales, count) = (&parts[0], &parts[1], rows * columns);
        match decoder {
            0 => {
                let order = Some(&parts[3][..]).filter(|order| !order.is_empty());
                anamnesis::dequantize_gptq::<Out>(
                    codes,
                    scales,
                    &parts[2],
                    order,
                    columns,
                    rows,
                    128,
                    bits,
                    Dtype::F16,
                )
            }
            1 => anamnesis::dequantize_awq::<Out>(
                codes,
                scales,
                &parts[2],
                columns,
                rows,
                128,
                bits,
                Dtype::F16,
            ),
            2 => anamnesis::dequantize_bnb4::<Out>(codes, scales, &parts[2], count, 64),
            3 => anamnesis::dequantize_bnb4_double_quant::<Out>(
                codes, scales, &parts[2], &parts[3], &parts[4], 0.25, count, 64, 256,
            ),
            4 => anamnesis::dequantize_bnb_int8::<Out>(codes, scales, rows, columns),
            5 => anamnesis::dequantize_fp8::<Out>(codes, scales, rows, columns, Dtype::F32),
            6 => anamnesis::dequantize_per_channel_fp8::<Out>(codes, scales, rows, columns, Dtype::F32),
            7 => anamnesis::dequantize_per_tensor_fp8::<Out>(codes, bytemuck::pod_read_unaligned(scales)),
            _ => anamnesis::dequantize_nvfp4::<Out>(codes, scales, 0.25, rows, columns),
        }
    });
    RESULT.set(result.unwrap());
    RESULT.with_borrow(|result| result.as_ptr() as usize)
}
