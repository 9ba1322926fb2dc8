//! The GGUF parser, with overflow checks on. What it finds is compared in `tests/js/gguf.test.js`.

use fewbits::error::{Code, Result};
use fewbits::format::TensorInfo;
use fewbits::format::gguf::{Event, Parser};

use crate::support::{Random, test};

const FILES: [&[u8]; 2] =
    [include_bytes!("../fixtures/every-type.gguf"), include_bytes!("../fixtures/big-endian-plain.gguf")];

type Parsed = (Vec<Event>, Vec<u32>, Vec<TensorInfo>);

/// Lets the parser see `step` more bytes each time; `None` if it is not done at the end.
fn parse(file: &[u8], step: usize, size: Option<u64>) -> Result<Option<Parsed>> {
    let (mut parser, mut events, mut string_ends) = (Parser::default(), Vec::new(), Vec::new());
    for end in (step..file.len() + step).step_by(step) {
        let findings = parser
            .feed(file.get(parser.position() as usize..end.min(file.len())).unwrap_or_default(), size)?;
        events.extend(findings.events);
        string_ends.extend(findings.string_ends);
        if parser.is_done() {
            return Ok(Some((events, string_ends, parser.finish(size)?)));
        }
    }
    Ok(None)
}

#[test]
fn the_result_does_not_depend_on_how_the_bytes_arrive() {
    for file in FILES {
        let whole = parse(file, file.len(), Some(file.len() as u64)).unwrap().unwrap();
        assert!(whole.0.len() > 50 && whole.2.len() > 5);
        for step in 1..70 {
            assert_eq!(parse(file, step, None).unwrap().as_ref(), Some(&whole), "{step}");
        }
    }
}

#[test]
fn a_file_cut_at_any_byte_is_never_accepted() {
    for file in FILES {
        let last = parse(file, file.len(), None).unwrap().unwrap().2.pop().unwrap();
        for length in 1..(last.byte_offset + last.byte_length) as usize {
            match parse(&file[..length], length, Some(length as u64)) {
                Ok(parsed) => assert!(parsed.is_none(), "{length}"),
                Err(error) => assert!(
                    error.code == Code::InvalidFile && error.message.contains("truncated"),
                    "{error:?}"
                ),
            }
        }
    }
}

#[test]
fn a_damaged_header_gives_an_error_or_tensors_inside_the_file() {
    let mut random = Random(1);
    for round in 0..30_000 {
        let mut file = FILES[round % 2].to_vec();
        for _ in 0..=random.below(3) {
            let (at, length) = (random.below(1900) as usize, random.pick(&[1, 1, 4, 8]));
            let byte = random.bits() as u8;
            file[at..at + length].fill(random.pick(&[0, 1, 9, 0x1f, 0xff, byte]));
        }
        let size = random.pick(&[Some(file.len() as u64), None]);
        for tensor in parse(&file, 500, size).into_iter().flatten().flat_map(|parsed| parsed.2) {
            assert!(
                tensor.byte_length == 0 || tensor.byte_offset + tensor.byte_length <= size.unwrap_or(1 << 53)
            );
        }
    }
}
