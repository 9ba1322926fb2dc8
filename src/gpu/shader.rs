//! Puts a shader together from the sections of the WGSL files.

use alloc::string::String;
use core::fmt::Write;

use wasm_bindgen::prelude::*;
use web_sys::GpuComputePipeline;

use super::context::Context;
use super::recipe::{Recipe, top_and_nan};
use super::text::{Names, append};
use crate::dtype::DType;
use crate::error::text;
use crate::kernel::{Element, Specials};

/// How an invocation gets four neighbours of an input.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Constant,
    Repeated,
    /// They follow each other from a multiple of four.
    Run,
    Strided,
}

/// How an invocation writes its elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    /// Four words from a multiple of four.
    Vector,
    Words,
    Singles,
}

pub struct Shader<'a> {
    pub recipe: &'a Recipe,
    /// Of the target and the three inputs.
    pub types: [&'static DType; 4],
    pub accesses: [Access; 3],
    pub store: Store,
    /// The elements of an invocation.
    pub group: u64,
    pub rank: usize,
    pub gathers: bool,
}

impl Shader<'_> {
    pub fn pipeline(&self, context: &Context) -> GpuComputePipeline {
        let Recipe { reading, writing, check, .. } = self.recipe;
        // The group follows from the target's type and the store.
        let mut key = self.store as u64 * 4 + self.gathers as u64 * 2 + check.is_some() as u64;
        key = self
            .types
            .iter()
            .fold(key << 3 | self.rank.min(4) as u64, |key, dtype| key << 8 | dtype.id() as u64);
        key = self.accesses.iter().fold(key, |key, &access| key << 2 | access as u64);
        let key = JsValue::from(text(format_args!("{key} {reading} {writing}")));
        let mut pipeline = context.cache.get(&key);
        if pipeline.is_undefined() {
            pipeline = context.compile(&self.code(context.limits.invocations)).into();
            context.cache.set(&key, &pipeline);
        }
        pipeline.unchecked_into()
    }

    fn code(&self, invocations: u64) -> String {
        let (Recipe { reading, writing, check, .. }, code) = (self.recipe, &mut String::new());
        let (group, rank, gathers) = (self.group, self.rank.min(4), self.gathers as usize);
        let _ = write!(
            code,
            "const INVOCATIONS={invocations};const GROUP={group}u;const RANK={rank};const GATHERS={gathers}==1;\
             fn apply(y:vec2u,z:vec2u,w:vec2u,index:u32)->vec2u{{let x={reading};return {writing};}}"
        );
        format(code, "TO", self.types[0].element);
        format(code, "FROM", self.types[1].element);
        let by_quads = self.store != Store::Singles;
        let store = ["store_vector", "store_words", "singles"][self.store as usize];
        let report = if check.is_some() { "checked" } else { "unchecked" };
        for section in ["numbers", store, report, if by_quads { "quads" } else { "none" }] {
            append(code, section, [""; 3]);
        }
        for (binding, letter) in (1..).zip(["y", "z", "w"]) {
            let (dtype, access) = (self.types[binding], self.accesses[binding - 1]);
            let (bits, is_block) = (dtype.bits() as usize, dtype.element.is_block());
            let (word, one, four) = match access {
                Access::Constant => ("", "constant", "repeated"),
                Access::Run if is_block => ("u32", "none", "run_in_block"),
                Access::Run if bits == 32 => ("vec4u", "none", "run_of_words"),
                Access::Run if bits == 16 => ("vec2u", "none", "run_of_halves"),
                Access::Run => ("u32", "none", "run_in_word"),
                _ => (
                    "u32",
                    if is_block { "block_elements" } else { "elements" },
                    if access == Access::Repeated { "repeated" } else { "strided" },
                ),
            };
            if access != Access::Constant {
                let _ = write!(
                    code,
                    "const BITS_{letter}={bits}u;@group(0)@binding({binding})var<storage>input_{letter}:array<{word}>;"
                );
            }
            append(code, one, [letter; 3]);
            append(code, four, [letter; 3]);
            if is_block {
                code.push_str("@group(0)@binding(6)var<storage>grid:array<u32>;");
                decoder(code, dtype, ["block", "input_y", "grid"]);
            }
        }
        core::mem::take(code)
    }
}

/// Declares a `Format`. Blocks come decoded, as float32.
fn format(code: &mut String, name: &str, element: Element) {
    let element = if element.is_block() { Element::F32 } else { element };
    let (kind, mantissa, bias) = match element {
        Element::Float(format) => {
            let kind = match format.specials {
                Specials::Ieee => 3,
                Specials::NanAtTop => 4,
                Specials::NanAtNegativeZero => 5,
                Specials::None => 6,
                Specials::PowerOfTwo => 7,
            };
            (kind, format.mantissa_bits as u32, format.bias as u32)
        }
        Element::Int(format) => (1 + format.signed as u32, 0, 0),
        _ => (0, 0, 0),
    };
    let (top, nan) = top_and_nan(element);
    let _ = write!(code, "const {name}=Format({}", element.bits() as u64);
    for field in [kind, mantissa, bias, top, nan] {
        let _ = write!(code, ",{}", field as u64);
    }
    code.push_str(");");
}

fn decoder(code: &mut String, dtype: &DType, names: Names) {
    let (format, prefix) = (dtype.element.as_block(), names[0]);
    let (values, bytes) = (format.values as usize, format.bytes as usize);
    append(code, "blocks", names);
    format.with_grid(&mut |_| append(code, "grid", names));
    let _ = write!(
        code,
        "const {prefix}_VALUES={values}u;const {prefix}_BYTES={bytes}u;fn {prefix}_four(at:u32,i:u32)->vec4u{{"
    );
    append(code, dtype.name, names);
    code.push('}');
}

/// For an app's own shader. The names are those of the function, the blocks' array and the grid's.
pub fn exported_decoder(dtype: &DType, names: Names) -> String {
    let mut code = String::new();
    decoder(&mut code, dtype, names);
    append(&mut code, "exported", names);
    code
}
