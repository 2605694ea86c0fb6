//! Holds the code that all the libFuzzer targets share. `docs/libfuzzer.md` says how to run them.

use std::cell::RefCell;

use libfuzzer_sys::Corpus;
use phizz::internals::Fuzzer;
pub use phizz::internals::{FuzzTarget, cross_tapes, mutate_tape};

thread_local!(static FUZZER: RefCell<Option<Fuzzer>> = const { RefCell::new(None) });

pub fn run(target: FuzzTarget, bytes: &[u8]) -> Corpus {
    let is_kept = FUZZER.with_borrow_mut(|fuzzer| {
        fuzzer.get_or_insert_with(|| Fuzzer::from_environment(target)).run(bytes)
    });
    if is_kept { Corpus::Keep } else { Corpus::Reject }
}

/// Installs a mutator that changes a tape record by record. One time in eight, libFuzzer's own mutator
/// runs instead, since it can insert numbers that it has seen compared.
#[macro_export]
macro_rules! mutate_tapes {
    () => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            if seed.is_multiple_of(8) {
                libfuzzer_sys::fuzzer_mutate(data, size, size.max(1).min(most))
            } else {
                $crate::mutate_tape(data, size, most, seed)
            }
        });
        libfuzzer_sys::fuzz_crossover!(|first: &[u8],
                                        second: &[u8],
                                        child: &mut [u8],
                                        seed: u32| {
            $crate::cross_tapes(first, second, child, seed)
        });
    };
}
