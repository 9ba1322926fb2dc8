//! Chooses the kernels for a pair of types. Values travel between a decoder and an encoder as f32,
//! or as f64 where f32 would round them; integers reach other integers in 32- or 64-bit lanes.

use super::element::{Element, IntFormat};
use super::formulas::{self, Formula};
use super::pipeline::{Guard, Pipeline, Settings};
use super::rounding::{self, Rounding};
use super::simd::{F32, F64};
use super::{affine, bfloat, blocks, e4m3, guard, integer, minifloat, packing, wide};

/// The choices of a conversion. `docs/numerics.md` gives their meaning and their defaults.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conversion {
    pub rounding: Option<Rounding>,
    pub saturate: Option<bool>,
    /// Refuse a value that is out of the target's range. Only for the default rounding, and not
    /// from a float to an integer type.
    pub refuse_overflow: bool,
}

/// The float type in which values pass from one kernel to the next.
#[derive(Clone, Copy, PartialEq)]
enum Carrier {
    Single,
    Double,
}

impl Carrier {
    fn pick<T>(self, single: T, double: T) -> T {
        if self == Carrier::Single { single } else { double }
    }
}

impl Pipeline {
    /// Blocks convert only to their own type and to floats, and nothing else converts to blocks.
    #[inline]
    pub fn convert(from: Element, to: Element, conversion: Conversion) -> Self {
        let Conversion { rounding, saturate, refuse_overflow } = conversion;
        let default_rounding = if to.is_float() { Rounding::NearestEven } else { Rounding::TowardZero };
        let mut pipeline = Pipeline::start(from, to, rounding.unwrap_or(default_rounding), saturate);
        let has_infinity = matches!(to, Element::Float(format) if format.has_infinity());
        if from == to && to != Element::Bool && !(has_infinity && pipeline.settings.saturate) {
            return pipeline;
        }
        pipeline.unpack();
        match (from, to) {
            (_, Element::Float(_)) => pipeline.any_to_float(refuse_overflow),
            (Element::Float(_), Element::Int(target)) => pipeline.float_to_int(target),
            (_, Element::Bool) if !refuse_overflow => pipeline.any_to_bool(),
            _ => pipeline.int_to_int(saturate != Some(false), refuse_overflow),
        }
        pipeline.allow_tables(from.bits(), false);
        pipeline.pack();
        pipeline
    }

    /// `to` is a float type. `whole_zero_points` promises whole numbers up to [`affine::MAX_WHOLE_ZERO_POINT`] in size.
    #[inline]
    pub fn dequantize(from: Element, to: Element, whole_zero_points: bool, conversion: Conversion) -> Self {
        let rounding = conversion.rounding.unwrap_or(Rounding::NearestEven);
        let mut pipeline = Pipeline::start(from, to, rounding, conversion.saturate);
        pipeline.unpack();
        if whole_zero_points && matches!(from, Element::Int(IntFormat { bits: ..=16, .. })) {
            pipeline.then(affine::dequantize_small, 32);
        } else {
            pipeline.decode_to_nearest_f32();
            pipeline.then(affine::dequantize_f32, 32);
        }
        pipeline.encode_float(Carrier::Single);
        pipeline.allow_tables(from.bits(), true);
        pipeline
    }

    /// Codes of `bits`, in at least a byte each, which index a table if it has `entries`, to a checkpoint's weights.
    /// `to` is a float type, but any for plain codes, and int32 for [`Formula::WideWhole`].
    pub fn weight(
        (from, bits): (Element, u8),
        entries: usize,
        formula: Formula,
        to: Element,
        conversion: Conversion,
    ) -> Self {
        if formula == Formula::Plain && entries == 0 {
            return Pipeline::convert(from, to, conversion);
        }
        let mut pipeline = Pipeline::start(from, to, Rounding::NearestEven, conversion.saturate);
        let is_small = matches!(from, Element::Int(IntFormat { bits: ..=16, .. }));
        match formula {
            Formula::Product if (1..=16).contains(&entries) => pipeline.then(formulas::look_up_and_scale, 32),
            Formula::Product if from == Element::E4M3 => pipeline.then(formulas::scale_e4m3, 32),
            Formula::Normalized => pipeline.then(formulas::scale_and_normalize, 32),
            Formula::Product | Formula::Affine if is_small && entries == 0 => {
                pipeline.then(affine::dequantize_small, 32)
            }
            Formula::BiasedHalf if bits <= 4 => pipeline.then(formulas::tabulate::<true>, 32),
            Formula::BiasedBrain if bits <= 4 => pipeline.then(formulas::tabulate::<false>, 32),
            Formula::BiasedHalf => pipeline.then(formulas::multiply_add_rounded::<true>, 32),
            Formula::BiasedBrain => pipeline.then(formulas::multiply_add_rounded::<false>, 32),
            _ => {
                if entries > 0 {
                    pipeline.then(formulas::look_up, 32)
                } else {
                    pipeline.decode_to_nearest_f32()
                }
                match formula {
                    Formula::Plain => {}
                    Formula::Quotient => pipeline.then(affine::divide, 32),
                    Formula::Biased | Formula::Distributed => pipeline.then(formulas::multiply_add, 32),
                    Formula::Wide => pipeline.then(formulas::multiply_add_wide, 32),
                    Formula::WideWhole => {
                        pipeline.then(formulas::multiply_add_whole, 64);
                        pipeline.then(wide::f64_to_int32, 32);
                        return pipeline;
                    }
                    _ => pipeline.then(affine::dequantize_f32, 32),
                }
            }
        }
        if conversion.refuse_overflow && can_overflow(Element::F32, to) {
            pipeline.check(guard::float_overflow::<F32>);
        } else if !to.as_float().has_nan() {
            pipeline.check(guard::nan::<F32>);
        }
        pipeline.encode_float(Carrier::Single);
        pipeline.allow_tables(bits, true);
        pipeline.pack();
        pipeline
    }

    /// `to` has at most 32 bits. The guard refuses NaN, unless the input is known to be finite.
    pub fn quantize(from: Element, to: Element, saturate: bool, known_finite: bool) -> Self {
        let mut pipeline = Pipeline::start(from, to, Rounding::NearestEven, Some(saturate));
        pipeline.unpack();
        pipeline.decode_to_nearest_f32();
        if (from.is_float() || from.is_block()) && !known_finite {
            pipeline.check(guard::nan::<F32>);
        }
        if to.is_float() {
            pipeline.then(affine::divide, 32);
            pipeline.encode_float(Carrier::Single);
        } else if to.bits() == 32 {
            pipeline.then(affine::quantize_to_f64, 64);
            pipeline.then(wide::f64_to_int32, 32);
        } else {
            pipeline.then(affine::quantize_small, to.bits().max(8));
        }
        pipeline.pack();
        pipeline
    }

    /// `to` has an encoder. The guards refuse values that are not finite and, if asked, a block
    /// whose scale is not.
    pub fn encode_blocks(from: Element, to: Element, refuse_overflow: bool) -> Self {
        let mut pipeline = Pipeline::start(from, to, Rounding::NearestEven, None);
        pipeline.unpack();
        pipeline.decode_to_nearest_f32();
        pipeline.check(guard::not_finite);
        pipeline.then_width(blocks::encode, to.width());
        if refuse_overflow {
            pipeline.check(blocks::overflowed_scale);
        }
        pipeline
    }

    /// The values as [`Pipeline::quantize`] sees them.
    pub fn quantizer_input(from: Element) -> Self {
        let mut pipeline = Pipeline::start(from, Element::F32, Rounding::NearestEven, None);
        pipeline.unpack();
        pipeline.decode_to_nearest_f32();
        pipeline
    }

    fn start(from: Element, to: Element, rounding: Rounding, saturate: Option<bool>) -> Self {
        let saturate = match to {
            Element::Float(format) if format.has_nan() => saturate.unwrap_or(!format.has_infinity()),
            _ => true,
        };
        Pipeline::new(Settings { from, to, rounding, saturate })
    }

    fn unpack(&mut self) {
        if self.from() == Element::Bool {
            self.then(integer::bool_to_bytes, 8);
        } else if self.from().bits() < 8 {
            self.then(packing::unpack, 8);
        }
    }

    fn pack(&mut self) {
        if self.to().bits() < 8 {
            self.then(packing::pack, self.to().bits());
        }
    }

    /// Exact, but for the 64-bit integers: see [`wide::int64_to_f64`].
    fn decode(&mut self) -> Carrier {
        match self.from() {
            Element::F64 | Element::F32 => {}
            Element::F16 => self.then(minifloat::f16_to_f32, 32),
            Element::BF16 => self.then(bfloat::bf16_to_f32, 32),
            Element::E8M0 => self.then(bfloat::e8m0_to_f32, 32),
            Element::E4M3 => self.then(e4m3::to_f32, 32),
            Element::Block(_) => self.then(blocks::decode, 32),
            Element::Float(_) => self.then(minifloat::codes_to_f32, 32),
            Element::Int(IntFormat { bits: 64, .. }) => self.then(wide::int64_to_f64, 64),
            Element::Int(IntFormat { bits: 32, .. }) => self.then(wide::int32_to_f64, 64),
            Element::Int(_) | Element::Bool => self.then(integer::small_to_f32, 32),
        }
        if self.from() == Element::F32 || self.from().bits() < 32 { Carrier::Single } else { Carrier::Double }
    }

    fn decode_to_nearest_f32(&mut self) {
        if self.from().as_int().bits == 32 {
            self.then(integer::int32_to_f32, 32);
        } else if self.decode() == Carrier::Double {
            self.then(wide::f64_to_f32, 32);
        }
    }

    fn any_to_float(&mut self, refuse_overflow: bool) {
        let (from, to) = (self.from(), self.to());
        let is_nearest = self.settings.rounding == Rounding::NearestEven;
        let refuse_overflow = refuse_overflow && can_overflow(from, to);
        if to == Element::F32 && is_nearest && !refuse_overflow {
            self.decode_to_nearest_f32();
            return self.encode_float(Carrier::Single);
        }
        if from == Element::E4M3 && matches!(to, Element::BF16 | Element::F16) {
            self.then(e4m3::to_bf16, 16);
            if to == Element::F16 {
                self.then(minifloat::bf16_to_f16, 16);
            }
            return;
        }
        if (from, to) == (Element::BF16, Element::F16) && is_nearest {
            if refuse_overflow {
                self.check(guard::bf16_beyond_f16);
            }
            return self.then(minifloat::bf16_to_f16, 16);
        }
        let carrier = self.decode();
        if refuse_overflow {
            self.check(carrier.pick::<Guard>(guard::float_overflow::<F32>, guard::float_overflow::<F64>));
        } else if (from.is_block() || (from.is_float() && from.as_float().has_nan()))
            && !to.as_float().has_nan()
        {
            self.check(carrier.pick::<Guard>(guard::nan::<F32>, guard::nan::<F64>));
        }
        self.encode_float(carrier);
    }

    fn encode_float(&mut self, mut carrier: Carrier) {
        let Settings { to, rounding, saturate, .. } = self.settings;
        if to == Element::F64 {
            self.widen(carrier);
            if saturate {
                self.then(rounding::to_finite::<F64>, 64);
            }
            return;
        }
        if to == Element::E8M0 {
            // Its lowest power is subnormal in f32, which the grid kernel cannot scale by.
            carrier = self.widen(carrier);
        }
        let is_nearest = rounding == Rounding::NearestEven;
        if carrier == Carrier::Double {
            if !(is_nearest && to == Element::F32) {
                self.then(rounding::to_grid::<F64>, 64);
            }
            self.then(wide::f64_to_f32, 32);
        } else if !is_nearest && to != Element::F32 {
            self.then(rounding::to_grid::<F32>, 32);
        }
        if saturate && matches!(to, Element::F32 | Element::BF16) {
            self.then(rounding::to_finite::<F32>, 32);
        }
        match to {
            Element::F32 => {}
            Element::F16 => self.then(minifloat::f32_to_f16, 16),
            Element::BF16 if self.from().bits() >= 32 => self.then(bfloat::f32_to_bf16::<true>, 16),
            Element::BF16 => self.then(bfloat::f32_to_bf16::<false>, 16),
            Element::E8M0 => self.then(bfloat::f32_to_e8m0, 8),
            _ => self.then(minifloat::f32_to_codes, 8),
        }
    }

    fn widen(&mut self, carrier: Carrier) -> Carrier {
        if carrier == Carrier::Single {
            self.then(wide::f32_to_f64, 64);
        }
        Carrier::Double
    }

    fn float_to_int(&mut self, target: IntFormat) {
        let carrier = self.decode();
        let encoder_rounding = if target.bits == 32 { Rounding::TowardZero } else { Rounding::NearestEven };
        if carrier == Carrier::Double {
            self.then(rounding::to_whole::<F64>, 64);
        } else if target.bits == 64 || self.settings.rounding != encoder_rounding {
            self.then(rounding::to_whole::<F32>, 32);
        }
        match (target.bits, carrier) {
            (64, _) => {
                self.widen(carrier);
                self.then(wide::f64_to_int64, 64);
            }
            (32, Carrier::Double) => self.then(wide::f64_to_int32, 32),
            (32, Carrier::Single) => self.then(integer::f32_to_int32, 32),
            (bits, _) => {
                if carrier == Carrier::Double {
                    self.then(wide::f64_to_f32, 32);
                }
                self.then(integer::f32_to_small, bits.max(8));
            }
        }
    }

    fn any_to_bool(&mut self) {
        if self.decode() == Carrier::Double {
            self.then(wide::f64_to_nonzero_f32, 32);
        }
        self.then(integer::f32_to_bool, 8);
    }

    fn int_to_int(&mut self, saturate: bool, refuse_overflow: bool) {
        let (from, to) = (self.from().as_int(), self.to().as_int());
        let keeps_low_bits = to.contains(from) || !saturate;
        if keeps_low_bits && from.bits.max(8) == to.bits.max(8) {
            return;
        }
        if from.bits <= 8 && to.bits <= 8 && !refuse_overflow {
            return self.then(integer::clamp8, 8);
        }
        if from.bits < 32 {
            self.then(integer::small_to_i32, 32);
        }
        match (from.bits, refuse_overflow) {
            _ if keeps_low_bits => {}
            (64, true) => self.check(guard::int64_overflow),
            (64, false) => self.then(wide::clamp64, 64),
            (_, true) => self.check(guard::int32_overflow),
            (_, false) => self.then(integer::clamp32, 32),
        }
        match (from.bits, to.bits) {
            (64, ..64) => self.then(wide::int64_to_i32, 32),
            (..64, 64) => self.then(wide::i32_to_int64, 64),
            _ => {}
        }
        if to.bits < 32 {
            self.then(integer::i32_to_small, to.bits.max(8));
        }
    }
}

/// Whether some value of `from`, infinite ones included, is outside the float type `to`.
fn can_overflow(from: Element, to: Element) -> bool {
    let ((from_low, from_high), (low, high)) = (from.range(), to.range());
    from_low < low || from_high > high || !to.as_float().has_infinity()
}
