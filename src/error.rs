//! The one error type. The bindings turn it into JavaScript's `FewbitsError`.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt::{self, Arguments, Display, Formatter, Write};
use core::ops::Deref;

/// The stable `code` of an error; `docs/api.md` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidArgument,
    InvalidOption,
    InvalidValue,
    OutOfRange,
    SizeMismatch,
    DtypeMismatch,
    QuantizationMismatch,
    NotContiguous,
    Overlap,
    OutOfMemory,
    Borrowed,
    Overflow,
    UnsupportedDtype,
    UnsupportedFormat,
    InvalidFile,
    LimitExceeded,
    WrongDevice,
    GpuFailed,
    DeviceLost,
    Closed,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        match self {
            Code::InvalidArgument => "invalid-argument",
            Code::InvalidOption => "invalid-option",
            Code::InvalidValue => "invalid-value",
            Code::OutOfRange => "out-of-range",
            Code::SizeMismatch => "size-mismatch",
            Code::DtypeMismatch => "dtype-mismatch",
            Code::QuantizationMismatch => "quantization-mismatch",
            Code::NotContiguous => "not-contiguous",
            Code::Overlap => "overlap",
            Code::OutOfMemory => "out-of-memory",
            Code::Borrowed => "borrowed",
            Code::Overflow => "overflow",
            Code::UnsupportedDtype => "unsupported-dtype",
            Code::UnsupportedFormat => "unsupported-format",
            Code::InvalidFile => "invalid-file",
            Code::LimitExceeded => "limit-exceeded",
            Code::WrongDevice => "wrong-device",
            Code::GpuFailed => "gpu-failed",
            Code::DeviceLost => "device-lost",
            Code::Closed => "closed",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub code: Code,
    pub message: String,
}

/// One word, so that passing it on takes little code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Failure>);

pub type Result<T> = core::result::Result<T, Error>;

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(code: Code, message: Arguments) -> Self {
        Error(Box::new(Failure { code, message: text(message) }))
    }

    /// Names the thing that the error is about.
    pub fn about(self, subject: Arguments) -> Self {
        Error::new(self.code, format_args!("{subject}: {}", self.message))
    }
}

impl Deref for Error {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0
    }
}

/// Like `format!`, in less code.
#[inline(never)]
pub fn text(arguments: Arguments) -> String {
    let mut text = String::new();
    let _ = text.write_fmt(arguments);
    text
}

/// A float in a message. In the package JavaScript spells it, which saves 9 kB of gzipped code and tables.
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

/// Returns an error with the given code and formatted message.
macro_rules! fail {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::error::Error::new($crate::error::Code::$code, format_args!($($message)+)))
    };
}
pub(crate) use fail;
