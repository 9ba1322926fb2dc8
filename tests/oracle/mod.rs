//! The scalar oracle: exact integer arithmetic, one element at a time. It shares nothing with the
//! kernels, not even the type table, and `references.rs` holds it to the formats' own libraries.

pub mod affine;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    NearestEven,
    NearestAway,
    TowardZero,
    TowardPositive,
    TowardNegative,
    /// With this element's 24 bits of noise.
    Stochastic(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Bool,
    Int { bits: u32, signed: bool },
    Float(Float),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Float {
    bits: u32,
    mantissa: u32,
    bias: i32,
    /// Codes, without the sign.
    max: u64,
    infinity: Option<u64>,
    pub nan: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Nan,
    Infinite {
        negative: bool,
    },
    /// `significand * 2^exponent`.
    Finite {
        negative: bool,
        significand: u64,
        exponent: i32,
    },
}

impl Type {
    pub fn named(name: &str) -> Type {
        let float = |bits, mantissa, bias, max, infinity, nan| {
            Type::Float(Float { bits, mantissa, bias, max, infinity, nan })
        };
        let ieee = |bits, mantissa, bias, infinity: u64| {
            float(bits, mantissa, bias, infinity - 1, Some(infinity), Some(infinity + 1))
        };
        match name {
            "bool" => Type::Bool,
            "float64" => ieee(64, 52, 1023, 0x7ff0_0000_0000_0000),
            "float32" => ieee(32, 23, 127, 0x7f80_0000),
            "float16" => ieee(16, 10, 15, 0x7c00),
            "bfloat16" => ieee(16, 7, 127, 0x7f80),
            "float8_e5m2" => ieee(8, 2, 15, 0x7c),
            "float8_e4m3fn" => float(8, 3, 7, 0x7e, None, Some(0x7f)),
            "float8_e4m3fnuz" => float(8, 3, 8, 0x7f, None, Some(0x80)),
            "float8_e5m2fnuz" => float(8, 2, 16, 0x7f, None, Some(0x80)),
            "float8_e8m0fnu" => float(8, 0, 127, 0xfe, None, Some(0xff)),
            "float6_e2m3fn" => float(6, 3, 1, 0x1f, None, None),
            "float6_e3m2fn" => float(6, 2, 3, 0x1f, None, None),
            "float4_e2m1fn" => float(4, 1, 1, 0x7, None, None),
            _ => Type::Int {
                bits: name.split_once("int").unwrap().1.parse().unwrap(),
                signed: name.starts_with('i'),
            },
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Type::Bool => 8,
            Type::Int { bits, .. } | Type::Float(Float { bits, .. }) => bits,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::Float(_))
    }

    pub fn refuses_nan(self) -> bool {
        matches!(self, Type::Float(Float { nan: None, .. }))
    }

    pub fn is_nan(self, code: u64) -> bool {
        matches!(self.decode(code), Value::Nan)
    }

    /// The code, with every NaN as all ones.
    pub fn canonical(self, code: u64) -> u64 {
        if self.is_nan(code) { mask(self.bits()) } else { code }
    }

    pub fn int_range(self) -> (i128, i128) {
        match self {
            Type::Int { bits, signed: true } => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            Type::Int { bits, .. } => (0, (1 << bits) - 1),
            _ => (0, 1),
        }
    }

    #[inline]
    pub fn decode(self, code: u64) -> Value {
        match self {
            Type::Bool => Value::Finite { negative: false, significand: (code != 0) as u64, exponent: 0 },
            Type::Int { bits, signed } => {
                let negative = signed && code >> (bits - 1) == 1;
                let significand = if negative { code.wrapping_neg() & mask(bits) } else { code };
                Value::Finite { negative, significand, exponent: 0 }
            }
            Type::Float(format) => format.decode(code),
        }
    }
}

impl Float {
    fn is_e8m0(self) -> bool {
        self.mantissa == 0
    }

    #[inline]
    fn decode(self, code: u64) -> Value {
        if Some(code) == self.nan {
            return Value::Nan;
        }
        if self.is_e8m0() {
            return Value::Finite { negative: false, significand: 1, exponent: code as i32 - self.bias };
        }
        let (negative, magnitude) = (code >> (self.bits - 1) == 1, code & mask(self.bits - 1));
        if magnitude > self.max {
            return if Some(magnitude) == self.infinity { Value::Infinite { negative } } else { Value::Nan };
        }
        let (field, fraction) = ((magnitude >> self.mantissa) as i32, magnitude & mask(self.mantissa));
        let significand = if field == 0 { fraction } else { fraction + (1 << self.mantissa) };
        Value::Finite { negative, significand, exponent: field.max(1) - self.bias - self.mantissa as i32 }
    }

    #[inline]
    fn encode(self, value: Value, mode: Mode, saturate: Option<bool>) -> u64 {
        let saturate = self.nan.is_none() || saturate.unwrap_or(self.infinity.is_none());
        let overflow = if saturate { self.max } else { self.infinity.or(self.nan).unwrap() };
        let (negative, magnitude) = match value {
            Value::Nan => return self.nan.expect("NaN must be refused"),
            Value::Infinite { negative: true }
            | Value::Finite { negative: true, .. }
            | Value::Finite { significand: 0, .. }
                if self.is_e8m0() =>
            {
                return if saturate { 0 } else { overflow };
            }
            Value::Infinite { negative } => (negative, overflow),
            Value::Finite { negative, significand: 0, .. } => (negative, 0),
            Value::Finite { negative, significand, exponent } => {
                let top = exponent + significand.ilog2() as i32;
                let lowest = if self.is_e8m0() { -self.bias } else { 1 - self.bias };
                let binade = top.max(lowest);
                let units =
                    round(negative, significand, exponent - binade + self.mantissa as i32, mode) as u64;
                let code = (((binade - lowest) as u64) << self.mantissa) + units;
                let code = if self.is_e8m0() { code.saturating_sub(1) } else { code };
                let stops_at_max = mode == Mode::TowardZero
                    || mode == if negative { Mode::TowardPositive } else { Mode::TowardNegative };
                (
                    negative,
                    if code <= self.max {
                        code
                    } else if stops_at_max {
                        self.max
                    } else {
                        overflow
                    },
                )
            }
        };
        let signed = magnitude | (negative as u64) << (self.bits - 1);
        if magnitude == 0 && Some(signed) == self.nan { 0 } else { signed }
    }
}

/// The magnitude `significand * 2^exponent` as a whole number; huge ones stop growing above 2^64.
#[inline]
fn round(negative: bool, significand: u64, exponent: i32, mode: Mode) -> u128 {
    if exponent >= 0 {
        return ((significand as u128) << exponent.min(64)).min(1 << 65);
    }
    // Beyond 100 places any significand is above zero and below 2^-24, which is all that matters.
    let places = (-exponent).min(100);
    let one = 1u128 << places;
    let (whole, fraction) = (significand as u128 >> places, significand as u128 & (one - 1));
    let away = match mode {
        Mode::NearestEven => 2 * fraction > one || 2 * fraction == one && whole % 2 == 1,
        Mode::NearestAway => 2 * fraction >= one,
        Mode::TowardZero => false,
        Mode::TowardPositive => fraction > 0 && !negative,
        Mode::TowardNegative => fraction > 0 && negative,
        Mode::Stochastic(noise) => (fraction << 24) + noise as u128 * one >= one << 24,
    };
    whole + away as u128
}

#[inline]
pub fn convert(code: u64, from: Type, to: Type, mode: Option<Mode>, saturate: Option<bool>) -> u64 {
    let value = from.decode(code);
    match to {
        Type::Bool => !matches!(value, Value::Finite { significand: 0, .. }) as u64,
        Type::Float(format) => format.encode(value, mode.unwrap_or(Mode::NearestEven), saturate),
        Type::Int { bits, .. } => {
            let (low, high) = to.int_range();
            let number = whole_number(value, mode.unwrap_or(Mode::TowardZero));
            let wraps = saturate == Some(false) && !from.is_float();
            (if wraps { number } else { number.clamp(low, high) }) as u64 & mask(bits)
        }
    }
}

pub fn whole_number(value: Value, mode: Mode) -> i128 {
    let (negative, magnitude) = match value {
        Value::Nan => (false, 0),
        Value::Infinite { negative } => (negative, 1 << 65),
        Value::Finite { negative, significand, exponent } => {
            (negative, round(negative, significand, exponent, mode) as i128)
        }
    };
    if negative { -magnitude } else { magnitude }
}

/// The noise of stochastic rounding, as `docs/numerics.md` defines it.
pub fn noise(seed: u64, index: u64) -> u32 {
    let mut key = seed.wrapping_add(0x9e3779b97f4a7c15);
    for (shift, factor) in [(30, 0xbf58476d1ce4e5b9), (27, 0x94d049bb133111eb)] {
        key = (key ^ key >> shift).wrapping_mul(factor);
    }
    key ^= key >> 31;
    let x = (index as u32).wrapping_add(key as u32);
    let x = (x ^ x >> 16).wrapping_mul(0x7feb352d) ^ (key >> 32) as u32;
    (x ^ x >> 15).wrapping_mul(0x846ca68b) >> 8
}

pub fn mask(bits: u32) -> u64 {
    ((1u128 << bits) - 1) as u64
}
