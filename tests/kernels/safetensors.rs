//! The safetensors header parser.

use fewbits::error::{Code, Result};
use fewbits::format::safetensors::{header_length, parse};
use fewbits::format::{Header, Stored};

use crate::support::{Random, test};

const FILE: &[u8] = include_bytes!("../fixtures/every-dtype.safetensors");

fn parse_json(json: &str) -> Result<Header> {
    parse(&[&(json.len() as u64).to_le_bytes(), json.as_bytes()].concat())
}

fn tensor(name: &str, dtype: &str, shape: &str, begin: u64, end: u64) -> String {
    format!(r#""{name}":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[{begin},{end}]}}"#)
}

fn object(entries: &[String]) -> String {
    format!("{{{}}}", entries.join(","))
}

#[track_caller]
fn assert_refused(result: Result<Header>, code: Code, words: &str) {
    let error = result.unwrap_err();
    assert!(error.code == code && error.message.contains(words), "{error:?}");
}

#[test]
fn reads_the_fixture() {
    let header = parse(FILE).unwrap();
    assert_eq!((header.tensors.len(), header.file_length), (25, FILE.len() as u64));
    assert_eq!(header.metadata[1], ("note".into(), "héllo <b>".into()));
    assert!(header.tensors.iter().all(|tensor| !matches!(tensor.stored, Stored::Unknown(_))));
}

#[test]
fn sorts_tensors_and_keeps_64_bit_offsets() {
    let json = object(&[
        tensor("b", "F32", "[1]", 5 << 32, (5 << 32) + 4),
        tensor("a", "U8", "[5,4294967296]", 0, 5 << 32),
    ]);
    let Header { tensors, file_length, .. } = parse_json(&json).unwrap();
    assert_eq!((tensors[1].name.as_str(), tensors[1].byte_offset), ("b", 8 + json.len() as u64 + (5 << 32)));
    assert_eq!(file_length, tensors[1].byte_offset + 4);
}

#[test]
fn accepts_what_writers_produce() {
    for json in [
        "{}",
        " {} ",
        r#"{"__metadata__":null}"#,
        r#"{"a":{"dtype":"U8","shape":[0],"data_offsets":[0,0],"x":[]}}"#,
    ] {
        assert_eq!(parse_json(json).unwrap().file_length, 8 + json.len() as u64);
    }
}

#[test]
fn lists_an_unknown_dtype() {
    let header = parse_json(&object(&[tensor("a", "F3_NEW", "[8]", 0, 3)])).unwrap();
    assert_eq!(header.tensors[0].stored, Stored::Unknown("F3_NEW".into()));
}

#[test]
fn refuses_tensors_that_do_not_tile_the_data() {
    let after_a = |begin, end| {
        parse_json(&object(&[tensor("a", "U8", "[4]", 0, 4), tensor("b", "U8", "[4]", begin, end)]))
    };
    assert_refused(after_a(2, 6), Code::InvalidFile, "\"b\" overlaps");
    assert_refused(after_a(5, 9), Code::InvalidFile, "\"b\" follows a gap");
    assert_refused(after_a(8, 4), Code::InvalidFile, "is not a range");
    assert_refused(after_a(u64::MAX - 4, u64::MAX), Code::InvalidFile, "is not a range");
}

#[test]
fn refuses_a_shape_that_does_not_match_its_bytes() {
    let one = |dtype, shape, end| parse_json(&object(&[tensor("a", dtype, shape, 0, end)]));
    assert_refused(one("F32", "[2,3]", 20), Code::InvalidFile, "takes 24 bytes");
    assert_refused(one("F4", "[3]", 2), Code::InvalidFile, "whole bytes");
    assert_refused(one("U8", "[4294967296,4294967296]", 0), Code::LimitExceeded, "2^53");
    assert_refused(one("U8", "[0,18446744073709551615]", 0), Code::LimitExceeded, "2^53");
    assert_refused(one("U8", "[-1]", 0), Code::InvalidFile, "in \"a\"");
}

#[test]
fn refuses_repeated_names() {
    let twice = object(&[tensor("a", "U8", "[1]", 0, 1), tensor("a", "U8", "[1]", 1, 2)]);
    assert_refused(parse_json(&twice), Code::InvalidFile, "tensor \"a\" appears twice");
    assert_refused(
        parse_json(r#"{"__metadata__":{"k":"1","k":"2"}}"#),
        Code::InvalidFile,
        "\"k\" appears twice",
    );
}

#[test]
fn refuses_bad_json() {
    assert_refused(parse_json(r#"{"__metadata__":{"k":1}}"#), Code::InvalidFile, "expected a string");
    assert_refused(parse_json(r#"{"a":{"dtype":"U8","shape":[1]}}"#), Code::InvalidFile, "data_offsets");
    assert_refused(parse_json(r#"{"a":"#), Code::InvalidFile, "not valid");
    assert_refused(
        parse_json(&format!(r#"{{"a":{{"x":{}"#, "[".repeat(200_000))),
        Code::InvalidFile,
        "not valid",
    );
}

#[test]
fn refuses_what_is_over_the_limits() {
    assert_refused(
        parse(&[&100_000_001u64.to_le_bytes()[..], b"{"].concat()),
        Code::LimitExceeded,
        "100000000",
    );
    let rank = |rank| parse_json(&object(&[tensor("a", "U8", &format!("{:?}", vec![1; rank]), 0, 1)]));
    assert_eq!(rank(64).unwrap().tensors[0].shape.len(), 64);
    assert_refused(rank(65), Code::LimitExceeded, "64 axes");
    let keys = format!(r#"{{"__metadata__":{{{}"":""}}}}"#, r#""":"","#.repeat(1_000_000));
    assert_refused(parse_json(&keys), Code::LimitExceeded, "1000000 metadata keys");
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
        assert_refused(parse(start), Code::UnsupportedFormat, words);
    }
}

#[test]
fn a_length_that_looks_like_another_format_is_still_safetensors() {
    for length in [0x3c, 0x7b, 0x0280, 0x8b1f, 0x0403_4b50u64] {
        assert_eq!(header_length(&[&length.to_le_bytes()[..], b"{"].concat()), Ok(8 + length));
    }
}

#[test]
fn refuses_a_header_cut_at_any_byte() {
    for length in 0..header_length(FILE).unwrap() as usize {
        let expected = if length <= 8 { Code::UnsupportedFormat } else { Code::InvalidFile };
        assert_eq!(parse(&FILE[..length]).unwrap_err().code, expected);
    }
}

#[test]
fn a_damaged_header_is_refused_or_still_consistent() {
    let (mut random, length) = (Random(8), header_length(FILE).unwrap());
    for _ in 0..5000 {
        let mut file = FILE.to_vec();
        file[random.below(length) as usize] = random.pick(b"0123456789\"{}[],:-e\\\xff\0");
        if let Ok(header) = parse(&file) {
            let data: u64 = header.tensors.iter().map(|tensor| tensor.byte_length).sum();
            assert_eq!(header.file_length, header_length(&file).unwrap() + data);
        }
    }
}
