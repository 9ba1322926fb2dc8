//! Values as text, without the bulky parts of `core::fmt`.

use alloc::string::String;
use core::fmt::{self, Arguments, Display, Formatter, Write};

/// Like `format!`, in less code.
#[inline(never)]
pub fn text(arguments: Arguments) -> String {
    let mut text = String::new();
    let _ = text.write_fmt(arguments);
    text
}

/// A float in a message. In wasm JavaScript spells it.
pub struct Number(pub f64);

impl Display for Number {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        #[cfg(target_arch = "wasm32")]
        let spelling = {
            #[wasm_bindgen::prelude::wasm_bindgen]
            extern "C" {
                #[wasm_bindgen(js_name = String)]
                fn spell(number: f64) -> String;
            }
            spell(self.0)
        };
        #[cfg(not(target_arch = "wasm32"))]
        let spelling = text(format_args!("{}", self.0));
        formatter.write_str(&spelling)
    }
}

/// A shape or other list in a message, in less code than `{:?}` takes.
pub struct List<'a, T>(pub &'a [T]);

impl<T: Display> Display for List<'_, T> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str("[")?;
        for (at, item) in self.0.iter().enumerate() {
            formatter.write_str(if at == 0 { "" } else { ", " })?;
            item.fmt(formatter)?;
        }
        formatter.write_str("]")
    }
}
