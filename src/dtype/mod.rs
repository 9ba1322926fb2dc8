//! One row for each element type. Everything else derives its facts about a type from here.

use crate::error::{Result, fail};
use crate::kernel::blocks::{k_quants, lattice, short, simple};
use crate::kernel::{BlockFormat, Element, Specials, Width};

#[derive(Debug)]
pub struct DType {
    /// As in NumPy, ml_dtypes and GGML.
    pub name: &'static str,
    pub safetensors_name: Option<&'static str>,
    pub ggml_id: Option<u32>,
    /// For a block type that has a big-endian form, the places of the float16 fields that are swapped in it.
    pub swapped_halves: Option<&'static [u8]>,
    /// The JavaScript class that holds the values, or their bits where JavaScript lacks the type.
    pub array_class: &'static str,
    pub element: Element,
}

const fn row(
    name: &'static str,
    safetensors_name: Option<&'static str>,
    array_class: &'static str,
    element: Element,
) -> DType {
    DType { name, safetensors_name, ggml_id: None, swapped_halves: None, array_class, element }
}

const fn block(
    name: &'static str,
    id: u32,
    format: &'static BlockFormat,
    swapped_halves: Option<&'static [u8]>,
) -> DType {
    DType { swapped_halves, ..row(name, None, "Uint8Array", Element::Block(format)).in_ggml(id) }
}

#[rustfmt::skip]
pub static DTYPES: [DType; 51] = [
    row("bool",            Some("BOOL"),        "Uint8Array",     Element::Bool),
    row("int2",            None,                "Uint8Array",     Element::int(2)),
    row("uint2",           None,                "Uint8Array",     Element::uint(2)),
    row("int4",            None,                "Uint8Array",     Element::int(4)),
    row("uint4",           None,                "Uint8Array",     Element::uint(4)),
    row("int8",            Some("I8"),          "Int8Array",      Element::int(8)).in_ggml(24),
    row("uint8",           Some("U8"),          "Uint8Array",     Element::uint(8)),
    row("int16",           Some("I16"),         "Int16Array",     Element::int(16)).in_ggml(25),
    row("uint16",          Some("U16"),         "Uint16Array",    Element::uint(16)),
    row("int32",           Some("I32"),         "Int32Array",     Element::int(32)).in_ggml(26),
    row("uint32",          Some("U32"),         "Uint32Array",    Element::uint(32)),
    row("int64",           Some("I64"),         "BigInt64Array",  Element::int(64)).in_ggml(27),
    row("uint64",          Some("U64"),         "BigUint64Array", Element::uint(64)),
    row("float64",         Some("F64"),         "Float64Array",   Element::F64).in_ggml(28),
    row("float32",         Some("F32"),         "Float32Array",   Element::F32).in_ggml(0),
    row("float16",         Some("F16"),         "Uint16Array",    Element::F16).in_ggml(1),
    row("bfloat16",        Some("BF16"),        "Uint16Array",    Element::BF16).in_ggml(30),
    row("float8_e4m3fn",   Some("F8_E4M3"),     "Uint8Array",     Element::E4M3),
    row("float8_e4m3fnuz", Some("F8_E4M3FNUZ"), "Uint8Array",     Element::float(4, 3, 8, Specials::NanAtNegativeZero)),
    row("float8_e5m2",     Some("F8_E5M2"),     "Uint8Array",     Element::float(5, 2, 15, Specials::Ieee)),
    row("float8_e5m2fnuz", Some("F8_E5M2FNUZ"), "Uint8Array",     Element::float(5, 2, 16, Specials::NanAtNegativeZero)),
    row("float8_e8m0fnu",  Some("F8_E8M0"),     "Uint8Array",     Element::E8M0),
    row("float6_e2m3fn",   Some("F6_E2M3"),     "Uint8Array",     Element::float(2, 3, 1, Specials::None)),
    row("float6_e3m2fn",   Some("F6_E3M2"),     "Uint8Array",     Element::float(3, 2, 3, Specials::None)),
    row("float4_e2m1fn",   Some("F4"),          "Uint8Array",     Element::float(2, 1, 1, Specials::None)),
    block("q4_0",    2,  &short::Q4_0,       Some(&[0])),
    block("q4_1",    3,  &short::Q4_1,       None),
    block("q5_0",    6,  &short::Q5_0,       None),
    block("q5_1",    7,  &short::Q5_1,       None),
    block("q8_0",    8,  &short::Q8_0,       Some(&[0])),
    block("q8_1",    9,  &short::Q8_1,       None),
    block("q2_k",    10, &k_quants::Q2_K,    None),
    block("q3_k",    11, &k_quants::Q3_K,    None),
    block("q4_k",    12, &k_quants::Q4_K,    Some(&[0, 2])),
    block("q5_k",    13, &k_quants::Q5_K,    None),
    block("q6_k",    14, &k_quants::Q6_K,    Some(&[208])),
    block("q8_k",    15, &simple::Q8_K,      None),
    block("iq2_xxs", 16, &lattice::IQ2_XXS,  None),
    block("iq2_xs",  17, &lattice::IQ2_XS,   None),
    block("iq3_xxs", 18, &lattice::IQ3_XXS,  None),
    block("iq1_s",   19, &lattice::IQ1_S,    None),
    block("iq4_nl",  20, &short::IQ4_NL,     None),
    block("iq3_s",   21, &lattice::IQ3_S,    None),
    block("iq2_s",   22, &lattice::IQ2_S,    None),
    block("iq4_xs",  23, &k_quants::IQ4_XS,  None),
    block("iq1_m",   29, &lattice::IQ1_M,    None),
    block("tq1_0",   34, &simple::TQ1_0,     None),
    block("tq2_0",   35, &simple::TQ2_0,     None),
    block("mxfp4",   39, &short::MXFP4,      Some(&[])),
    block("nvfp4",   40, &simple::NVFP4,     Some(&[])),
    block("q1_0",    41, &simple::Q1_0,      None),
];

pub static UINT8: &DType = &DTYPES[6];
pub static UINT32: &DType = &DTYPES[10];
pub static INT64: &DType = &DTYPES[11];
pub static FLOAT64: &DType = &DTYPES[13];
pub static FLOAT32: &DType = &DTYPES[14];

/// Every type is a row of the table, so equal types have one address.
impl PartialEq for DType {
    fn eq(&self, other: &DType) -> bool {
        core::ptr::eq(self, other)
    }
}

impl Eq for DType {}

impl DType {
    const fn in_ggml(self, id: u32) -> Self {
        DType { ggml_id: Some(id), ..self }
    }

    pub fn width(&self) -> Width {
        self.element.width()
    }

    /// GGML demands that no block spans two rows.
    pub fn check_rows(&self, shape: &[u64]) -> Result<()> {
        let (row, block) = (*shape.last().unwrap_or(&1), self.element.unit() as u64);
        if self.element.is_block() && !row.is_multiple_of(block) {
            fail!(SizeMismatch, "row length {row} is not a multiple of the {self} block ({block})");
        }
        Ok(())
    }

    pub fn has_big_endian_form(&self) -> bool {
        !self.element.is_block() || self.swapped_halves.is_some()
    }

    /// Its index in [`DTYPES`].
    pub fn id(&self) -> usize {
        (core::ptr::from_ref(self).addr() - DTYPES.as_ptr().addr()) / size_of::<DType>()
    }

    pub fn named(name: &str) -> Option<&'static DType> {
        DTYPES.iter().find(|dtype| dtype.name == name)
    }

    pub fn bits(&self) -> u8 {
        self.element.bits()
    }
}

impl core::fmt::Display for DType {
    fn fmt(&self, formatter: &mut core::fmt::Formatter) -> core::fmt::Result {
        formatter.write_str(self.name)
    }
}
