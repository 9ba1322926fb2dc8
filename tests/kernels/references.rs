//! The oracle against gfloat, ml_dtypes, NumPy and ONNX.

use std::collections::HashMap;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::inputs::{by_oracle, every_conversion, patterns, plain_types, without_refused_nans};
use crate::oracle::Type;
use crate::oracle::affine::{self, Layout};
use crate::support::{pack, test};

#[test]
fn oracle_converts_as_the_references_do() {
    let digests: HashMap<String, String> =
        serde_json::from_str(include_str!("../fixtures/conversions.json")).unwrap();
    assert_eq!(digests.len(), plain_types().count().pow(2));
    for (pair, expected) in digests {
        let (source, target) = pair.split_once(' ').unwrap();
        let (from, to) = (Type::named(source), Type::named(target));
        let codes = without_refused_nans(&patterns(source), from, to);
        let mut hash = Sha256::new();
        for conversion in every_conversion() {
            let results: Vec<u64> = by_oracle(&codes, (from, to), conversion, 0)
                .into_iter()
                .map(|code| to.canonical(code))
                .collect();
            hash.update(pack(&results, to.bits().max(8)));
        }
        let digest: String = hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(digest, expected, "{pair}");
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AffineCase {
    dtype: String,
    layout: OnnxLayout,
    calibrated: bool,
    x: Vec<u32>,
    scale: Vec<u32>,
    zero_point: Vec<f32>,
    codes: Vec<u64>,
    restored: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OnnxLayout {
    shape: Vec<u64>,
    axis: Option<i64>,
    block_size: Option<u64>,
}

#[test]
fn oracle_quantizes_as_onnx_does() {
    let cases: Vec<AffineCase> = serde_json::from_str(include_str!("../fixtures/affine.json")).unwrap();
    assert!(cases.len() > 100);
    for case in cases {
        let OnnxLayout { shape, axis, block_size: block } = case.layout;
        let layout =
            Layout { axis: axis.map(|axis| axis.rem_euclid(shape.len() as i64) as usize), shape, block };
        let (dtype, name) = (Type::named(&case.dtype), format!("{} {layout:?}", case.dtype));
        let [x, scale] =
            [case.x, case.scale].map(|bits| bits.into_iter().map(f32::from_bits).collect::<Vec<_>>());
        if case.calibrated {
            let found = affine::calibrate(&x, &layout, dtype, case.dtype != "uint8");
            assert_eq!(found, (scale.clone(), case.zero_point.clone()), "{name}");
        }
        for (index, &x) in x.iter().enumerate() {
            let (scale, zero) =
                (scale[layout.parameter_of(index)], case.zero_point[layout.parameter_of(index)]);
            assert_eq!(
                affine::quantize(x, dtype, scale, zero, true),
                case.codes[index],
                "{name}: {x} / {scale}"
            );
            let restored = affine::dequantize(case.codes[index], dtype, Type::named("float32"), scale, zero);
            assert_eq!(restored, case.restored[index], "{name}: element {index}");
        }
    }
}
