//! Runs the checks of `fuzz/` on the fuzzer's corpus, as wasm in Node. `npm run fuzz` calls it.
#![cfg(target_arch = "wasm32")]

#[path = "../fuzz/checks/mod.rs"]
mod checks;

use wasm_bindgen::prelude::*;
use wasm_bindgen_test::{console_log, wasm_bindgen_test};

#[wasm_bindgen(module = "node:fs")]
extern "C" {
    #[wasm_bindgen(js_name = readdirSync)]
    fn names_in(folder: &str) -> Vec<String>;
    #[wasm_bindgen(js_name = readFileSync)]
    fn read(path: &str) -> Vec<u8>;
    #[wasm_bindgen(js_name = writeFileSync)]
    fn write(path: &str, text: &str);
}

#[wasm_bindgen_test]
fn the_corpus_passes_with_32_bit_sizes() {
    for (target, check) in checks::CHECKS {
        let folder = format!("fuzz/corpus/{target}");
        let names = names_in(&folder);
        for name in &names {
            let path = format!("{folder}/{name}");
            // A panic ends the module, and would not say which input caused it.
            write("fuzz/corpus/last-replayed", &path);
            check(&read(&path));
        }
        assert!(!names.is_empty(), "{folder} is empty");
        console_log!("{target}: {} inputs", names.len());
    }
}
