//! Kernels with a quick form for ordinary values and a thorough one for all.

use super::*;

/// How a kernel notices that its quick form met a value that it cannot convert.
pub struct Watch<Merge, Doubt> {
    /// Joins two of the traces that the quick form leaves.
    pub merge: Merge,
    /// From a trace, a vector that is not zero if the quick results cannot be trusted.
    pub doubt: Doubt,
}

/// Like [`map`]. It runs `quick` everywhere, then `thorough` over each stretch of `STEPS` steps that
/// is in doubt. So the first loop has no branch to mispredict, and keeps the registers to itself.
#[inline(always)]
pub fn map_optimistically<const I: usize, const O: usize, const STEPS: usize, Trace>(
    src: &[u8],
    dst: &mut [u8],
    quick: impl Fn([v128; I]) -> ([v128; O], Trace),
    watch: Watch<impl Fn(Trace, Trace) -> Trace, impl Fn(Trace) -> v128>,
    thorough: impl Fn([v128; I]) -> [v128; O],
) {
    debug_assert!(src.len().is_multiple_of(16 * I * STEPS), "the padding must fill whole stretches");
    let inputs = groups::<I>(src).as_chunks::<STEPS>().0;
    let outputs = as_vectors_mut(dst).as_chunks_mut::<O>().0.as_chunks_mut::<STEPS>().0;
    for (inputs, outputs) in inputs.chunks(64).zip(outputs.chunks_mut(64)) {
        let mut doubts = 0u64;
        for (input, output) in inputs.iter().zip(outputs.iter_mut()) {
            let mut run = |step: usize| {
                let (results, trace) = quick(vectors(|i| load(&input[step][i])));
                store_all(&mut output[step], results);
                trace
            };
            let mut traces = run(0);
            for step in 1..STEPS {
                traces = (watch.merge)(traces, run(step));
            }
            doubts = doubts << 1 | v128_any_true((watch.doubt)(traces)) as u64;
        }
        while doubts != 0 {
            let stretch = inputs.len() - 1 - doubts.trailing_zeros() as usize;
            for (input, output) in inputs[stretch].iter().zip(&mut outputs[stretch]) {
                store_all(output, thorough(vectors(|i| load(&input[i]))));
            }
            doubts &= doubts - 1;
        }
    }
}
