//! What every target is made of. `docs/libfuzzer.md` says how to run them.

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

/// Has libFuzzer change its inputs record by record. One time in eight it makes a change of its own,
/// which may be to a number that it saw compared.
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
