//! What a kernel needs to know about an element type.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// One byte; any value but zero is true.
    Bool,
    Int(IntFormat),
    Float(FloatFormat),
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
    pub const E8M0: Self = Self::float(8, 0, 127, Specials::PowerOfTwo);

    pub const fn bits(self) -> u8 {
        match self {
            Element::Bool => 8,
            Element::Int(format) => format.bits,
            Element::Float(format) => format.bits(),
        }
    }

    /// The lowest and highest finite values; rounded for the 64-bit integers.
    pub fn range(self) -> (f64, f64) {
        match self {
            Element::Float(format) => (format.min(), format.max()),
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
