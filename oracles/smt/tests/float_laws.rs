//! Offers the prover pairs of small expressions over floats that look alike. Whatever it proves must also pass a
//! test on the numbers at the edges of every class.

use phizz_interpreter::{Argument, Ruling, Trial, World};
use phizz_ir::{FloatKind, Module, text};
use phizz_smt::Budget;
use phizz_smt::edit::{EditVerdict, Options, prove};

const OPTIONS: Options = Options { budget: Budget(30_000), bound: 100, keep_queries: false };

/// In each family, some of the edits from one member to another are right, and the rest are near misses. `;`
/// separates instructions, and `%n` and `%m` are the negations of `%x` and `%y`.
const FAMILIES: [&[&str]; 5] = [
    &[
        "copy %x",
        "copy %n",
        "fadd %x, 0.0",
        "fadd -0.0, %x",
        "fsub %x, 0.0",
        "fsub -0.0, %x",
        "fsub 0.0, %n",
        "fmul %n, -1.0",
        "fdiv %x, -1.0",
        "fdiv 1.0, %x",
        "minimum %x, %x",
        "maximum %x, %n",
        "fadd.nsz %x, 0.0",
        "%w: f32 = fpext %x; fptrunc %w",
    ],
    &[
        "fadd %x, %x",
        "fsub %n, %x",
        "fsub %x, %x",
        "fmul %n, 2.0",
        "fdiv %x, 0.5",
        "fdiv %x, 3.0",
        "fmul %x, 0.33325",
        "fdiv %x, 32768.0",
        "fmul %x, 0.0",
    ],
    &[
        "fadd %y, %x",
        "fsub %x, %m",
        "fsub %n, %y",
        "fadd.nnan %x, %y",
        "fadd.nsz %x, %y",
        "fmul %n, %m",
        "fmul %y, %x",
        "fmul %n, %y",
        "fdiv %n, %y",
        "fdiv %x, %m",
        "fdiv %y, %x",
    ],
    &[
        "%c: i1 = fcmp.olt %x, %y; uitofp %c",
        "%c: i1 = fcmp.ogt %y, %x; uitofp %c",
        "%c: i1 = fcmp.olt %m, %n; uitofp %c",
        "%c: i1 = fcmp.olt %n, %m; uitofp %c",
        "%c: i1 = fcmp.olt %x, %m; uitofp %c",
        "%c: i1 = fcmp.olt %y, %n; uitofp %c",
        "%c: i1 = fcmp.uge %x, %y; %c = not %c; uitofp %c",
        "%c: i1 = fcmp.oge %x, %y; %c = not %c; uitofp %c",
        "%c: i1 = fcmp.olt.ninf %x, %y; uitofp %c",
    ],
    &[
        "minimum %x, %y",
        "minimum %y, %x",
        "minimumnum %x, %y",
        "minnum %x, %y",
        "%c: i1 = fcmp.olt %x, %y; select %c, %x, %y",
        "%w: f16 = maximum %n, %m; fneg %w",
    ],
];

fn module(expression: &str) -> Module {
    let (steps, last) = expression.rsplit_once(';').unwrap_or(("", expression));
    let steps = steps.replace(';', "\n");
    let start = "export func @f(%x: f16, %y: f16) -> f16 {\n%n: f16 = fneg %x\n%m: f16 = fneg %y";
    text::parse(&format!("{start}\n{steps}\n%r: f16 = {last}\nreturn %r\n}}")).unwrap()
}

fn edges() -> Vec<u128> {
    let kind = FloatKind::F16;
    let special = [0, 1, kind.largest(), kind.infinity(), kind.infinity() + 1, kind.nan()];
    let sizes = special.into_iter().chain([1.0, 5.0, 0.1].map(|number| kind.nearest(number)));
    sizes.flat_map(|size| [size, size | kind.sign_bit()]).collect()
}

fn differs(before: &Module, after: &Module) -> bool {
    let (trial, edges) = (Trial::new(before, after), edges());
    let entry = before.function_named("f").unwrap();
    let mut pairs = edges.iter().flat_map(|&x| edges.iter().map(move |&y| [x, y]));
    pairs.any(|pair| {
        let world = World { arguments: pair.map(Argument::Number).into(), ..World::default() };
        matches!(trial.run([entry; 2], &world), Ruling::Differs(_))
    })
}

#[test]
fn nothing_that_testing_shows_to_differ_is_proved() {
    for family in FAMILIES {
        let (mut proved, mut different) = (0, 0);
        for (old, new) in family.iter().flat_map(|old| family.iter().map(move |new| (old, new))) {
            let (before, after) = (module(old), module(new));
            let verdict = prove(&before, &after, &OPTIONS).unwrap().verdict;
            let (is_proved, differs) =
                (matches!(verdict, EditVerdict::Proved(_)), differs(&before, &after));
            assert!(!(is_proved && differs), "`{old}` to `{new}` is proved");
            assert!(is_proved || old != new, "`{old}` is not proved against itself");
            proved += usize::from(is_proved && old != new);
            different += usize::from(differs);
        }
        assert!(proved > 0 && different > 0, "{family:?}");
    }
}
