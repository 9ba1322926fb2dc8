use fewbits::format::{Kind, kind_of, not_a_model, safetensors};

/// JavaScript parses the JSON; `tests/js/hostile/headers.js` damages that.
pub fn check(file: &[u8]) {
    let kind = kind_of(file);
    not_a_model(file);
    let Ok(length) = safetensors::header_length(file) else { return };
    assert!((8..=100_000_008).contains(&length));
    assert_eq!(safetensors::header_length(&file[..file.len().min(32)]), Ok(length));
    assert!(file[8] != b'{' || kind == Kind::Safetensors);
}
