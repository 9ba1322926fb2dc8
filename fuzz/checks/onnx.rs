use fewbits::error::Result;
use fewbits::format::onnx::{Event, Walker, unpack_field};
use fewbits::layout::MAX_COUNT;

/// Each with its place in the file.
type Events = Vec<(u64, Event)>;

pub fn check(file: &[u8]) {
    let step = super::step_for(file);
    let whole = walk(file, file.len().max(1));
    assert_eq!(whole, walk(file, step));
    let mut depth = 0u32;
    for (_, event) in whole.0 {
        match event {
            Event::Begin(_) => depth += 1,
            Event::End => depth = depth.checked_sub(1).expect("an end has a beginning"),
            Event::Number(_) => {}
            Event::Text { at, length } => assert!(at + length <= file.len() as u64),
            Event::Data { at, length, is_tagged } => {
                assert!(at + length <= MAX_COUNT);
                let bytes = &file[at as usize..(at + length).min(file.len() as u64) as usize];
                let form = (1 << (at % 4), at % 3 == 0, is_tagged);
                assert_eq!(unpack(bytes, bytes.len().max(1), form), unpack(bytes, step, form));
            }
        }
    }
}

/// Lets the walker see `step` more bytes each time, or as many as it says that it needs.
fn walk(file: &[u8], step: usize) -> (Events, Result<(u64, bool)>) {
    let (mut walker, mut events, mut end) = (Walker::default(), Vec::new(), 0);
    let length = file.len() as u64;
    while end < length {
        end = (end + step as u64).max(walker.position + walker.needed).min(length);
        let bytes = &file[walker.position.min(end) as usize..end as usize];
        if let Err(error) = walker.feed(bytes, &mut |field, event| events.push((field, event))) {
            return (events, Err(error));
        }
        assert!(walker.position <= MAX_COUNT && walker.position + walker.needed > end, "it makes progress");
    }
    (events, Ok((walker.position, walker.is_between_fields_of_model())))
}

fn unpack(bytes: &[u8], step: usize, (width, is_fixed, is_tagged): (usize, bool, bool)) -> Result<Vec<u8>> {
    let (mut out, mut taken) = (Vec::new(), 0);
    for end in (step..bytes.len() + step).step_by(step).map(|end| end.min(bytes.len())) {
        taken += unpack_field(&bytes[taken..end], width, is_fixed, is_tagged, &mut out)?;
        assert!(end - taken <= 11 && out.len() % width == 0, "less than an element is left over");
    }
    Ok(out)
}
