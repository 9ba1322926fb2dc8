//! What a kernel needs to know about an element type.

use super::blocks::BlockFormat;

/// The bytes that 256 elements take, which is a whole number in every type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width(u16);

impl Width {
    pub const fn of_bits(bits: u8) -> Self {
        Width(32 * bits as u16)
    }

    /// For a type whose elements are stored one by one.
    pub fn bits(self) -> u8 {
        (self.0 / 32) as u8
    }

    pub fn bytes_for_256(self) -> usize {
        self.0 as usize
    }

    /// Rounded up to a whole byte. In a block type `count` must be whole blocks.
    #[inline(always)]
    pub fn byte_length(self, count: u64) -> u64 {
        (count * self.0 as u64).div_ceil(256)
    }

    /// Like [`Self::byte_length`], for elements that are in memory.
    #[inline(always)]
    pub fn bytes(self, count: usize) -> usize {
        self.byte_length(count as u64) as usize
    }

    /// The bits that `count` elements use of a last byte that they do not fill.
    pub fn spare_bits(self, count: u64) -> u32 {
        (count * self.0 as u64 % 256 / 32) as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// One byte; any value but zero is true.
    Bool,
    Int(IntFormat),
    Float(FloatFormat),
    Block(&'static BlockFormat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntFormat {
    pub bits: u8,
    pub signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    pub exponent_bits: u8,
    pub mantissa_bits: u8,
    pub bias: i16,
    pub specials: Specials,
}

/// Which codes of a float format are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specials {
    /// The top exponent holds infinities and NaNs.
    Ieee,
    /// Only the all-ones magnitude is NaN.
    NanAtTop,
    /// The code of -0 is the only NaN.
    NanAtNegativeZero,
    /// Every code is finite.
    None,
    /// No sign, zero or subnormals; all ones is NaN.
    PowerOfTwo,
}

impl Element {
    pub const fn int(bits: u8) -> Self {
        Element::Int(IntFormat { bits, signed: true })
    }

    pub const fn uint(bits: u8) -> Self {
        Element::Int(IntFormat { bits, signed: false })
    }

    pub const fn float(exponent_bits: u8, mantissa_bits: u8, bias: i16, specials: Specials) -> Self {
        Element::Float(FloatFormat { exponent_bits, mantissa_bits, bias, specials })
    }

    pub const F64: Self = Self::float(11, 52, 1023, Specials::Ieee);
    pub const F32: Self = Self::float(8, 23, 127, Specials::Ieee);
    pub const F16: Self = Self::float(5, 10, 15, Specials::Ieee);
    pub const BF16: Self = Self::float(8, 7, 127, Specials::Ieee);
    pub const E4M3: Self = Self::float(4, 3, 7, Specials::NanAtTop);
    pub const E8M0: Self = Self::float(8, 0, 127, Specials::PowerOfTwo);

    pub fn width(self) -> Width {
        match self {
            Element::Block(format) => Width(256 / format.values * format.bytes),
            _ => Width::of_bits(self.bits()),
        }
    }

    /// The fewest elements that are sure to fill whole bytes.
    pub fn unit(self) -> usize {
        if let Element::Block(format) = self { format.values.into() } else { 8 }
    }

    pub fn is_block(self) -> bool {
        matches!(self, Element::Block(_))
    }

    pub fn as_block(self) -> &'static BlockFormat {
        let Element::Block(format) = self else { unreachable!() };
        format
    }

    /// Of one element; blocks count as their bytes.
    pub const fn bits(self) -> u8 {
        match self {
            Element::Bool | Element::Block(_) => 8,
            Element::Int(format) => format.bits,
            Element::Float(format) => format.bits(),
        }
    }

    /// The lowest and highest finite values; rounded for the 64-bit integers, and float32's for blocks.
    pub fn range(self) -> (f64, f64) {
        match self {
            Element::Float(format) => (format.min(), format.max()),
            Element::Block(_) => Element::F32.range(),
            _ => (self.as_int().min() as f64, self.as_int().max() as f64),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Element::Float(_))
    }

    /// The integers that an integer type or `bool` holds.
    pub fn as_int(self) -> IntFormat {
        match self {
            Element::Int(format) => format,
            _ => IntFormat { bits: 1, signed: false },
        }
    }

    /// The format of a float type. Only kernels that were chosen for one may ask.
    pub(super) fn as_float(self) -> FloatFormat {
        match self {
            Element::Float(format) => format,
            _ => unreachable!(),
        }
    }
}

impl IntFormat {
    pub fn min(self) -> i64 {
        if self.signed { -1 << (self.bits - 1) } else { 0 }
    }

    pub fn max(self) -> u64 {
        u64::MAX >> (64 - self.bits + self.signed as u8)
    }

    pub fn contains(self, other: IntFormat) -> bool {
        self.min() <= other.min() && self.max() >= other.max()
    }
}

impl FloatFormat {
    pub const fn bits(self) -> u8 {
        self.exponent_bits + self.mantissa_bits + !matches!(self.specials, Specials::PowerOfTwo) as u8
    }

    pub fn has_infinity(self) -> bool {
        self.specials == Specials::Ieee
    }

    pub fn has_nan(self) -> bool {
        self.specials != Specials::None
    }

    /// The code of the largest finite value.
    pub fn max_code(self) -> u64 {
        let all_ones = (1 << (self.exponent_bits + self.mantissa_bits)) - 1;
        match self.specials {
            Specials::Ieee => all_ones - (1 << self.mantissa_bits),
            Specials::NanAtTop | Specials::PowerOfTwo => all_ones - 1,
            Specials::NanAtNegativeZero | Specials::None => all_ones,
        }
    }

    pub fn max(self) -> f64 {
        let rebias = (1023 - self.bias as u64) << 52;
        f64::from_bits((self.max_code() << (52 - self.mantissa_bits)) + rebias)
    }

    pub fn min(self) -> f64 {
        if self.specials == Specials::PowerOfTwo { self.min_normal() } else { -self.max() }
    }

    pub fn min_normal(self) -> f64 {
        power_of_two((self.specials != Specials::PowerOfTwo) as i32 - self.bias as i32)
    }
}

pub(super) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
