use fewbits::error::Result;
use fewbits::format::TensorInfo;
use fewbits::format::gguf::{Event, Parser};
use fewbits::layout::MAX_COUNT;

#[derive(Debug, PartialEq)]
struct Parsed {
    events: Vec<Event>,
    string_ends: Vec<u32>,
    header_length: u64,
    tensors: Vec<TensorInfo>,
}

pub fn check(file: &[u8]) {
    let size = [Some(file.len() as u64), Some(5 << 30), Some(MAX_COUNT), None][file.len() % 4];
    let whole = parse(file, file.len().max(1), size);
    assert_eq!(whole, parse(file, super::step_for(file), size));
    let Ok(Some(Parsed { events, string_ends, header_length, tensors })) = whole else { return };

    assert!(header_length <= size.unwrap_or(MAX_COUNT));
    let (mut end, mut ends) = (24, string_ends.into_iter().map(u64::from));
    let mut follow = |start: u64, stop: u64| {
        assert!(end <= start && start <= stop && stop <= header_length, "values follow each other");
        end = stop;
    };
    for event in events {
        match event {
            Event::Key { at, length } | Event::Text { at, length } => {
                follow(at.into(), u64::from(at) + u64::from(length))
            }
            Event::Numbers { dtype, at, count } => {
                follow(at.into(), u64::from(at) + u64::from(count.unwrap_or(1)) * dtype.bits() as u64 / 8)
            }
            Event::Strings { at, count } => {
                let mut before = u64::from(at);
                for _ in 0..count {
                    let stop = ends.next().unwrap();
                    follow(before + 8, stop);
                    before = stop;
                }
            }
            Event::Arrays { .. } => {}
        }
    }
    assert_eq!(ends.next(), None);

    let mut end = header_length;
    for tensor in &tensors {
        let stop = super::check_tensor(tensor);
        if tensor.byte_length > 0 {
            assert!(end <= tensor.byte_offset && stop <= size.unwrap_or(MAX_COUNT), "{tensor:?}");
            end = stop;
        }
    }
}

/// Lets the parser see `step` more bytes each time; `None` if it is not done at the end.
fn parse(file: &[u8], step: usize, size: Option<u64>) -> Result<Option<Parsed>> {
    let (mut parser, mut events, mut string_ends) = (Parser::default(), Vec::new(), Vec::new());
    for end in (step..file.len() + step).step_by(step) {
        let bytes = file.get(parser.position() as usize..end.min(file.len())).unwrap_or_default();
        let findings = parser.feed(bytes, size)?;
        events.extend(findings.events);
        string_ends.extend(findings.string_ends);
        if parser.is_done() {
            let header_length = parser.position();
            return Ok(Some(Parsed { events, string_ends, header_length, tensors: parser.finish(size)? }));
        }
    }
    Ok(None)
}
