//! The WGSL files as named sections, stripped of comments and spacing while the crate compiles.

use alloc::string::String;

const FILES: &str = concat!(
    include_str!("wgsl/numbers.wgsl"),
    include_str!("wgsl/exact.wgsl"),
    include_str!("wgsl/walk.wgsl"),
    include_str!("wgsl/blocks.wgsl"),
);

const LENGTH: usize = strip(&mut [0; FILES.len()]);
static SECTIONS: [u8; LENGTH] = {
    let mut text = [0; LENGTH];
    strip(&mut text);
    text
};

/// What stands for `$`, `?` and `` ` ``.
pub type Names<'a> = [&'a str; 3];

/// Appends the section that follows the line `//# name`.
pub fn append(code: &mut String, name: &str, names: Names) {
    let text = SECTIONS
        .split(|&byte| byte == b'#')
        .find_map(|section| section.strip_prefix(name.as_bytes())?.strip_prefix(b"\n"));
    for &byte in text.unwrap_or_default() {
        match b"$?`".iter().position(|&mark| mark == byte) {
            Some(mark) => code.push_str(names[mark]),
            None => code.push((byte & 0x7f).into()),
        }
    }
}

/// Gives the length of what it wrote, in which each section is `#name\n` and its code.
const fn strip(into: &mut [u8]) -> usize {
    const fn is_in_word(byte: u8) -> bool {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'?' | b'`')
    }
    let (text, mut at, mut length) = (FILES.as_bytes(), 0, 0);
    let (mut last, mut is_after_space) = (b'\n', false);
    while at < text.len() {
        let byte = text[at];
        if byte == b'/' && text[at + 1] == b'/' {
            let is_heading = text[at + 2] == b'#';
            at += 1;
            while text[at] != b'\n' {
                at += 1;
                if is_heading && text[at] != b' ' {
                    (into[length], last) = (text[at], text[at]);
                    length += 1;
                }
            }
        } else if byte.is_ascii_whitespace() {
            is_after_space = true;
        } else {
            if is_after_space && (is_in_word(last) && is_in_word(byte) || last == b'-' && byte == b'-') {
                into[length] = b' ';
                length += 1;
            }
            (into[length], last, is_after_space) = (byte, byte, false);
            length += 1;
        }
        at += 1;
    }
    length
}
