//! The one error type. The bindings turn it into JavaScript's `FewbitsError`.

mod spelling;

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt::Arguments;
use core::ops::Deref;

pub use spelling::{List, Number, text};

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

/// Returns an error with the given code and formatted message.
macro_rules! fail {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::error::Error::new($crate::error::Code::$code, format_args!($($message)+)))
    };
}
pub(crate) use fail;
