#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| fewbits_fuzz::zip::check(input));
