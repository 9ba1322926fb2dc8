//! The start of a safetensors file. Its JSON is the subject of `tests/js/safetensors.test.js`.

use fewbits::error::Code;
use fewbits::format::safetensors::header_length;

use crate::support::test;

#[track_caller]
fn assert_refused(start: &[u8], code: Code, words: &str) {
    let error = header_length(start).unwrap_err();
    assert!(error.code == code && error.message.contains(words), "{error:?}");
}

#[test]
fn refuses_a_length_over_the_limit() {
    assert_refused(&[&100_000_001u64.to_le_bytes()[..], b"{"].concat(), Code::LimitExceeded, "100000000");
}

#[test]
fn names_other_kinds_of_file() {
    let cases: [(&[u8], &str); 10] = [
        (b"", "empty"),
        (b"GGUF\x03\0\0\0 \x01\0\0\0\0\0\0", "GGUF"),
        (b"PK\x03\x04\0\0\x08\x08\0\0", "PyTorch"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j", "pickle"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03", "gzip"),
        (b"version https://git-lfs.github.c", "Git LFS"),
        (b"\xef\xbb\xbf\r\n<!doctype html>", "web page"),
        (b"\xff\xfe{\0\n\0", "UTF-16"),
        (b"// my model\n{", "a comment"),
        (b"hello, world", "not a safetensors file"),
    ];
    for (start, words) in cases {
        assert_refused(start, Code::UnsupportedFormat, words);
    }
}

#[test]
fn a_length_that_looks_like_another_format_is_still_safetensors() {
    for length in [0x3c, 0x7b, 0x0280, 0x8b1f, 0x0403_4b50u64] {
        assert_eq!(header_length(&[&length.to_le_bytes()[..], b"{"].concat()), Ok(8 + length));
    }
}
