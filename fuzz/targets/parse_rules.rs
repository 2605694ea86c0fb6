#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use phizz_fuzz::{FuzzTarget, run};

fuzz_target!(|bytes: &[u8]| -> Corpus { run(FuzzTarget::ParseRules, bytes) });
