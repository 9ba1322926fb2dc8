//! Lookup tables, filled on first use. `scripts/fixtures/grids.py` makes and explains the stored form
//! of the IQ types' grids.

use crate::minifloat::halves_to_f32;

static STORED: &[u8] = include_bytes!("grids.bin");

/// In the grids each byte of an entry is a code whose zero is 128 or, for the signs, a mask.
pub struct Tables {
    is_ready: bool,
    /// Every float16. The scales of a tensor cluster, so few cache lines of this are ever read.
    halves: [f32; 1 << 16],
    pub iq2_xxs: [u64; 256],
    pub iq2_xs: [u64; 512],
    pub iq2_s: [u64; 1024],
    /// In eighths, with one added.
    pub iq1: [u64; 2048],
    pub iq3_xxs: [u32; 256],
    pub iq3_s: [u32; 512],
    pub signs: [u64; 256],
    /// 16 in the byte of each bit that is set.
    pub fifth_bits: [u64; 256],
    /// From seven bits; the eighth makes the count of negative values even.
    pub even_signs: [u64; 128],
}

impl Tables {
    pub const EMPTY: Self = Tables {
        is_ready: false,
        halves: [0.0; 1 << 16],
        iq2_xxs: [0; 256],
        iq2_xs: [0; 512],
        iq2_s: [0; 1024],
        iq1: [0; 2048],
        iq3_xxs: [0; 256],
        iq3_s: [0; 512],
        signs: [0; 256],
        fifth_bits: [0; 256],
        even_signs: [0; 128],
    };

    #[inline(always)]
    pub fn prepare(&mut self) {
        if !self.is_ready {
            self.fill();
        }
    }

    #[inline(always)]
    pub fn half(&self, bits: u16) -> f32 {
        self.halves[bits as usize]
    }

    #[cold]
    fn fill(&mut self) {
        use bytemuck::cast_slice_mut as bytes;
        for (upper, values) in self.halves.chunks_mut(256).enumerate() {
            let codes: [u16; 256] = core::array::from_fn(|lower| (upper << 8 | lower) as u16);
            halves_to_f32(bytemuck::cast_slice(&codes), bytes(values));
        }
        let stored = &mut STORED.iter();
        for table in [&mut self.iq2_xxs[..], &mut self.iq2_xs, &mut self.iq2_s] {
            read_table(stored, &[8, 25, 43], 8, bytes(table));
        }
        read_table(stored, &[-7, 1, 9], 8, bytes(&mut self.iq1));
        read_table(stored, &[4, 12, 20, 28, 36, 44, 52, 62], 4, bytes(&mut self.iq3_xxs));
        read_table(stored, &[1, 3, 5, 7, 9, 11, 13, 15], 4, bytes(&mut self.iq3_s));
        for bits in 1..256 {
            self.signs[bits] = self.signs[bits >> 1] << 8 | ((bits as u64 & 1) * 0xff);
            self.fifth_bits[bits] = self.signs[bits] & 0x1010_1010_1010_1010;
        }
        for bits in 0..128usize {
            self.even_signs[bits] = self.signs[bits | (bits.count_ones() as usize % 2) << 7];
        }
        self.is_ready = true;
    }
}

#[inline(never)]
fn read_table(stored: &mut core::slice::Iter<u8>, levels: &[i8], entry_length: usize, table: &mut [u8]) {
    let mut number = 0;
    for entry in table.chunks_mut(entry_length) {
        for &step in stored.by_ref() {
            number += step as usize;
            if step != 255 {
                break;
            }
        }
        let mut digits = number;
        for code in entry {
            *code = levels[digits % levels.len()] as u8 ^ 0x80;
            digits /= levels.len();
        }
    }
}
