//! One row for each element type. Everything else derives its facts about a type from here.

use crate::kernel::{Element, Specials};

#[derive(Debug)]
pub struct DType {
    /// As in NumPy and ml_dtypes.
    pub name: &'static str,
    pub safetensors_name: Option<&'static str>,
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
    DType { name, safetensors_name, array_class, element }
}

#[rustfmt::skip]
pub static DTYPES: [DType; 25] = [
    row("bool",            Some("BOOL"),        "Uint8Array",     Element::Bool),
    row("int2",            None,                "Uint8Array",     Element::int(2)),
    row("uint2",           None,                "Uint8Array",     Element::uint(2)),
    row("int4",            None,                "Uint8Array",     Element::int(4)),
    row("uint4",           None,                "Uint8Array",     Element::uint(4)),
    row("int8",            Some("I8"),          "Int8Array",      Element::int(8)),
    row("uint8",           Some("U8"),          "Uint8Array",     Element::uint(8)),
    row("int16",           Some("I16"),         "Int16Array",     Element::int(16)),
    row("uint16",          Some("U16"),         "Uint16Array",    Element::uint(16)),
    row("int32",           Some("I32"),         "Int32Array",     Element::int(32)),
    row("uint32",          Some("U32"),         "Uint32Array",    Element::uint(32)),
    row("int64",           Some("I64"),         "BigInt64Array",  Element::int(64)),
    row("uint64",          Some("U64"),         "BigUint64Array", Element::uint(64)),
    row("float64",         Some("F64"),         "Float64Array",   Element::F64),
    row("float32",         Some("F32"),         "Float32Array",   Element::F32),
    row("float16",         Some("F16"),         "Uint16Array",    Element::F16),
    row("bfloat16",        Some("BF16"),        "Uint16Array",    Element::BF16),
    row("float8_e4m3fn",   Some("F8_E4M3"),     "Uint8Array",     Element::float(4, 3, 7, Specials::NanAtTop)),
    row("float8_e4m3fnuz", Some("F8_E4M3FNUZ"), "Uint8Array",     Element::float(4, 3, 8, Specials::NanAtNegativeZero)),
    row("float8_e5m2",     Some("F8_E5M2"),     "Uint8Array",     Element::float(5, 2, 15, Specials::Ieee)),
    row("float8_e5m2fnuz", Some("F8_E5M2FNUZ"), "Uint8Array",     Element::float(5, 2, 16, Specials::NanAtNegativeZero)),
    row("float8_e8m0fnu",  Some("F8_E8M0"),     "Uint8Array",     Element::E8M0),
    row("float6_e2m3fn",   Some("F6_E2M3"),     "Uint8Array",     Element::float(2, 3, 1, Specials::None)),
    row("float6_e3m2fn",   Some("F6_E3M2"),     "Uint8Array",     Element::float(3, 2, 3, Specials::None)),
    row("float4_e2m1fn",   Some("F4"),          "Uint8Array",     Element::float(2, 1, 1, Specials::None)),
];

pub static INT64: &DType = &DTYPES[11];
pub static FLOAT64: &DType = &DTYPES[13];
pub static FLOAT32: &DType = &DTYPES[14];

/// Every type is a row of the table, so equal types have one address.
impl PartialEq for DType {
    fn eq(&self, other: &DType) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for DType {}

impl DType {
    /// Its index in [`DTYPES`].
    pub fn id(&self) -> usize {
        DTYPES.iter().take_while(|&row| row != self).count()
    }

    pub fn named(name: &str) -> Option<&'static DType> {
        DTYPES.iter().find(|dtype| dtype.name == name)
    }

    pub fn bits(&self) -> u8 {
        self.element.bits()
    }
}

impl std::fmt::Display for DType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}
