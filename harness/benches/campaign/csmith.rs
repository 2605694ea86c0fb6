//! Csmith with gcc at two levels, which is the usual differential test of a C compiler.

use crate::{run, show, timed};

const PROGRAMS: u32 = 15;

pub(crate) fn with_gcc() {
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let run = |words: &[&str]| run(folder.path(), words);
    let is_compared = |seed: &u32| {
        assert!(run(&["csmith", "--seed", &seed.to_string(), "-o", "case.c"]).status.success());
        let [plain, optimized] = ["-O0", "-O2"].map(|level| {
            assert!(run(&["gcc", level, "-w", "-I/usr/include/csmith", "case.c"]).status.success());
            Some(run(&["timeout", "1", "./a.out"])).filter(|ran| ran.status.success())
        });
        plain
            .zip(optimized)
            .inspect(|(a, b)| assert_eq!(a.stdout, b.stdout, "seed {seed}"))
            .is_some()
    };
    let (compared, seconds) = timed(|| (1..=PROGRAMS).filter(is_compared).count());
    show("programs that ended within a second", format!("{compared} of {PROGRAMS}"));
    show("programs compared a CPU-second", format!("{:.2}", compared as f64 / seconds));
}
