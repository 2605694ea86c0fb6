//! Floats and vectors in stated runs, in Cranelift's JIT, in Cranelift IR and in Bril.

use std::fmt::Write;

use phizz::engine::{Call, Engine, Reply, Task};
use phizz::{Check, TextFormat, Verdict};
use phizz_case::{CaseFile, FUEL, Language, Reference, SsaStyle, lanes_of};
use phizz_formats::{Reading, clif};
use phizz_interpreter::{Ending, Interpreter, Observed};
use phizz_ir::{FloatKind, Op, Pattern, Shape, Type};

use crate::binary::{phizz, phizz_on};
use crate::scratch::Scratch;

/// Some fill a register, and some do not.
const TYPES: &str = "i8x16 i16x8 i32x4 i64x2 f32x4 f64x2 i1x4 i1x16 i32x2 i16x3 f32x8 f32 f64";

/// A file in phizz IR, with a few calls of each of its functions.
struct Table {
    text: String,
    random: fastrand::Rng,
}

impl Table {
    /// A function for each operation that takes a `ty`.
    fn of(ty: Type) -> Table {
        let mut table = Table { text: String::new(), random: fastrand::Rng::with_seed(1) };
        Op::ALL.iter().for_each(|&op| table.add_lanewise(op, ty));
        table.add_conversions(ty);
        if ty.is_vector() {
            table.add_rearrangements(ty);
        }
        table
    }

    fn add_lanewise(&mut self, op: Op, ty: Type) {
        let Shape::Fixed { operands, results: &[result] } = op.shape() else { return };
        let own = |pattern: &Pattern| match pattern {
            Pattern::Int | Pattern::Data => ty.float_kind().is_none().then_some(ty),
            Pattern::Float => ty.float_kind().map(|_| ty),
            Pattern::Any => Some(ty),
            Pattern::Is(lane) => Some(ty.with_lane(*lane)),
            _ => None,
        };
        let is_total = !matches!(op, Op::DivideUnchecked(_)) && op.name() != "frem";
        let params: Option<Vec<Type>> = operands.iter().map(own).collect();
        if let Some((params, to)) =
            params.zip(own(&result)).filter(|_| op.is_lanewise() && is_total)
        {
            let operands = ["%a", "%b", "%c"][..params.len()].join(", ");
            self.add(&params, to, &format!("{} {operands}", op.name()));
        }
    }

    fn add_conversions(&mut self, ty: Type) {
        for lane in [Type::I1, Type::I8, Type::I32, Type::I64, Type::F32, Type::F64] {
            let names: &[&str] = match (ty.float_kind().is_some(), lane.is_float()) {
                _ if lane == ty.lane() => &[],
                (false, false) if lane.width() > ty.width() => &["zext", "sext"],
                (false, false) => &["trunc"],
                (false, true) => &["sitofp", "uitofp"],
                (true, false) => &["fptosi", "fptoui"],
                (true, true) if lane.width() > ty.width() => &["fpext"],
                (true, true) => &["fptrunc"],
            };
            names
                .iter()
                .for_each(|name| self.add(&[ty], ty.with_lane(lane), &format!("{name} %a")));
        }
        let others = TYPES.split(' ').chain(["i16", "i64"]).filter_map(Type::from_name);
        for to in others.filter(|to| to.total_width() == ty.total_width()) {
            self.add(&[ty], to, "bitcast %a");
        }
    }

    fn add_rearrangements(&mut self, ty: Type) {
        let (lane, count) = (ty.lane(), ty.lane_count());
        let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(item)).join(", ");
        writeln!(self.text, "func @second(%a: {ty}, %b: {ty}) -> {ty} {{\nreturn %b\n}}").unwrap();
        self.add(&[ty; 2], ty, "call @second(%a, %b)");
        self.add(&[lane], ty, "splat %a");
        self.add(
            &[lane; 2],
            ty,
            &format!("vector {}", list(&|at| ["%a", "%b", "1"][at % 3].into())),
        );
        self.add(&[], ty, &format!("vector {}", list(&|at| (at % 2).to_string())));
        self.add(&[ty], lane, "extract %a, 1");
        self.add(&[ty, lane], ty, "insert %a, %b, 1");
        let indices = list(&|at| ((3 * at + 1) % (2 * count)).to_string());
        self.add(&[ty; 2], ty, &format!("shuffle %a, %b, {indices}"));
        self.add(&[Type::I1, ty], ty, "select %a, %b, 1");
        if lane.is_int() {
            for op in ["or", "and", "add", "smin"] {
                self.add(&[ty], lane, &format!("reduce.{op} %a"));
            }
            self.add(&[ty], ty, "ashr %a, 1");
            self.add(&[ty, lane], ty, "splat %b\n%r = shl %a, %r");
            self.add(&[ty, lane], ty, &format!("copy %a\n%n: {ty} = splat %b\n%r = lshr %a, %n"));
        }
    }

    fn add(&mut self, params: &[Type], result: Type, computation: &str) {
        let name = format!("@f{}", self.text.len());
        let named = params.iter().zip(["%a", "%b", "%c"]).map(|(ty, name)| format!("{name}: {ty}"));
        let (list, body) =
            (Vec::from_iter(named).join(", "), format!("%r: {result} = {computation}"));
        writeln!(self.text, "export func {name}({list}) -> {result} {{\n{body}\nreturn %r\n}}")
            .unwrap();
        for _ in 0..6 {
            let lanes = params.iter().flat_map(|ty| ty.lanes());
            let arguments = Vec::from_iter(lanes.map(|lane| lane.format(self.number(lane))));
            writeln!(self.text, "; run: {name}({})", arguments.join(", ")).unwrap();
        }
    }

    fn number(&mut self, ty: Type) -> u128 {
        let floats = [0.0, -0.0, 0.5, -1.5, 2.5, 200.0, -3e9, 3e9, 1e19, f64::INFINITY, f64::NAN];
        let special = match ty.float_kind() {
            Some(kind) => kind.nearest(self.random.choice(floats).unwrap()),
            None => {
                self.random.choice([0, 1, ty.mask(), ty.mask() / 2, ty.mask() / 2 + 1]).unwrap()
            }
        };
        if self.random.u8(..4) > 0 { special } else { self.random.u128(..) & ty.mask() }
    }
}

fn types() -> impl Iterator<Item = Type> {
    TYPES.split(' ').map(|name| Type::from_name(name).unwrap())
}

/// Writes `text` in `language`, and checks that what is read back meets every run of the original.
fn round_trip(text: &str, language: Language, form: SsaStyle) -> String {
    let file = CaseFile::parse(text, Language::Ssa).unwrap();
    let written = file.write(language, form).unwrap();
    let copy = CaseFile::parse(&written, language)
        .unwrap_or_else(|error| panic!("{}", error.with_line(&written)));
    let (reference, interpreter) =
        (Reference::stated(&file, FUEL), Interpreter::new(&copy.module, 0));
    assert_eq!(reference.samples.len(), file.runs.len());
    for sample in &reference.samples {
        let (callee, input) = sample.input.translated(&copy.module).unwrap();
        let mut actual = interpreter.run(callee, &input.bits(), FUEL).behaviour;
        // In Cranelift IR an `i1` has become an `i8`.
        if let Ending::Returned(results) = &mut actual.ending {
            let types =
                file.module.functions[sample.input.callee(&file.module).unwrap()].result_types();
            for (result, ty) in results.iter_mut().zip(lanes_of(types.to_vec())) {
                let Observed::Int(own, _) = result else { continue };
                *own = ty;
            }
        }
        assert!(
            !sample.is_failed_by(&actual),
            "{input} {}, not {}\n{text}",
            sample.behaviour.ending,
            actual.ending
        );
    }
    written
}

#[test]
fn the_jit_agrees_with_the_interpreter_on_every_operation() {
    for ty in types() {
        let ran = phizz_on("replay -", format!("; phizz: passes=\n{}", Table::of(ty).text));
        assert_eq!(ran.expect(0).stderr, "", "{ty}");
    }
}

#[test]
fn every_operation_survives_being_written_as_cranelift_ir() {
    for ty in types() {
        for form in [SsaStyle::Ssa, SsaStyle::Variables] {
            round_trip(&Table::of(ty).text, Language::Clif, form);
        }
    }
}

#[test]
fn vectors_stay_whole_where_cranelift_has_them() {
    let program = "; run: @f(1, 2, 3, 4, 0.5, -0.0) => 2, 2, 3, 4, -0.5, 0.0
        export func @f(%a: i32x4, %b: f32x2) -> i32x4, f32x2 {
          %is_small: i1x4 = slt %a, 2
          %sum: i32x4 = add %a, %a
          %r: i32x4 = select %is_small, %sum, %a
          %s: f32x2 = fneg %b
          return %r, %s
        }";
    let written = phizz_on("opt - --emit clif", program).expect(0).stdout;
    assert!(written.contains("function %f(i32x4, f32x2) -> i32x4, f32x2"), "{written}");
    assert!(
        written.contains("; run: %f([1 2 3 4], [0x1.000000p-1 -0.0]) == [[2 2 3 4], "),
        "{written}"
    );
    let count = |opcode: &str| written.matches(opcode).count();
    assert_eq!(["iadd", "icmp", "bitselect", "fneg"].map(count), [1, 1, 1, 2], "{written}");
    phizz_on("replay - --format clif", &written).expect(0);
    let has_vectors =
        |reading| clif::read(&written, reading).unwrap().module.has_type(Type::is_vector);
    assert_eq!([Reading::Plain, Reading::Exact].map(has_vectors), [true, false]);
}

#[test]
fn cranelifts_own_instructions_are_read_and_written() {
    let path = "harness/tests/formats/vectors.clif";
    phizz(&format!("replay {path}")).expect(0);
    let written = phizz(&format!("opt {path} --emit clif")).expect(0).stdout;
    assert_eq!(written.matches("; run:").count(), 7, "{written}");
    phizz_on("replay - --format clif", written).expect(0);
}

#[test]
fn cranelifts_plain_conversions_trap() {
    let rows = [
        ("sint.i8", "-128.9", "-128"),
        ("sint.i8", "-129", "trap divide_overflow"),
        ("sint.i32", "2147483648", "trap divide_overflow"),
        ("uint.i8", "-0.9", "0"),
        ("uint.i8", "255.5", "-1"),
        ("uint.i8", "256", "trap divide_overflow"),
        ("uint.i8", "nan", "trap user"),
    ];
    for (to, argument, ending) in rows {
        let (_, ty) = to.split_once('.').unwrap();
        let text = format!(
            "function %f(f64) -> {ty} {{\nblock0(v0: f64):\nv1 = fcvt_to_{to} v0\nreturn v1\n}}"
        );
        let ran = phizz_on(&format!("run - --format clif -- {argument}"), text).expect(0);
        assert_eq!(ran.stdout, format!("=> {ending}\n"), "{to} {argument}");
    }
}

#[test]
fn a_vector_constant_that_is_too_long_is_an_error() {
    let program = |constant: &str, argument: &str| {
        let body = format!("block0(v0: i8x2):\nv1 = vconst.i8x2 {constant}\nreturn v1");
        format!("function %f(i8x2) -> i8x2 {{\n{body}\n}}\n; run: %f({argument}) == [2 1]")
    };
    phizz_on("replay - --format clif", program("0x0102", "0xffff")).expect(0);
    for text in [program("0x000102", "0xffff"), program("0x0102", "0xffffff")] {
        phizz_on("replay - --format clif", text).expect(2).says("too many digits for 16 bits");
    }
}

#[test]
fn a_stated_nan_is_any_nan_and_other_bits_are_exact() {
    let functions = "export func @same(%x: f32) -> f32 {\nreturn %x\n}
                     export func @sum(%x: f32x2) -> f32x2 {\n%y: f32x2 = fadd %x, 1.0\nreturn %y\n}";
    let rows = [
        ("@same(0xffc00123) => nan", 0),
        ("@same(0x7f800001) => 0x7f800001", 0),
        ("@same(0x7f800001) => 0x7f800002", 1),
        ("@same(-0.0) => 0.0", 1),
        ("@same(inf) => nan", 1),
        ("@sum(nan, 1e0) => -nan, 2", 0),
        ("@sum(nan, 1) => inf, 2", 1),
        ("@sum(0x7f800001, 1) => nan, 2", 0),
        ("@sum(0x7f800001, 1) => inf, 2", 1),
        ("@sum(1) => 2", 2),
        ("@same(1.5.2)", 2),
    ];
    for (run, status) in rows {
        phizz_on("replay -", format!("; run: {run}\n{functions}")).expect(status);
    }
    let saved =
        phizz_on("opt -", format!("; run: @same(0xffc00123)\n{functions}")).expect(0).stdout;
    assert!(saved.starts_with("; run: @same(0xffc00123)\n"), "{saved}");
    phizz_on("run - --function sum 1", functions).expect(2).says("2 arguments, counting each lane");
}

#[test]
fn brils_floats_and_characters_survive_both_notations() {
    let [program, output] =
        [include_str!("../formats/extensions.bril"), include_str!("../formats/extensions.out")];
    let scratch = Scratch::with(&[("a.bril", program), ("a.out", output), ("c.out", output)]);
    assert_eq!(scratch.run("phizz replay a.bril").expect(0).stderr, "");
    scratch.run("phizz opt a.bril --emit json --form ssa > b.json").expect(0);
    scratch
        .run(
            "(echo '# ARGS: -2.5 é'; phizz opt b.json --emit bril) > c.bril && phizz replay c.bril",
        )
        .expect(0);
    let written = scratch.read("c.bril");
    for kept in ["c: char", "ptr<char>", "(p: ptr<float>", "const '\\t'", "= int2char"] {
        assert!(written.contains(kept), "{kept}:\n{written}");
    }
}

#[test]
fn a_number_that_is_no_character_is_an_error_of_bril() {
    let program = "@main(n: int) { c: char = int2char n; }";
    for (number, status) in
        [(-1, 3), (0, 0), (0xD7FF, 0), (0xD800, 3), (0xDFFF, 3), (0x10_FFFF, 0), (0x11_0000, 3)]
    {
        phizz_on(&format!("run - --format bril -- {number}"), program).expect(status);
    }
}

#[test]
fn operations_that_bril_lacks_are_spelt_in_those_that_it_has() {
    let mut table = Table { text: String::new(), random: fastrand::Rng::with_seed(2) };
    let names = "fneg fabs minimum maximum minnum maximumnum fmuladd canonicalize".split(' ');
    let comparisons = Op::ALL.iter().copied().filter(|op| matches!(op, Op::FloatCompare(_)));
    for op in Vec::from_iter(names.filter_map(Op::from_name).chain(comparisons)).repeat(8) {
        table.add_lanewise(op, Type::F64);
    }
    for bits in [FloatKind::F64.infinity(), FloatKind::F64.nan(), FloatKind::F64.sign_bit(), 1] {
        table.add(&[], Type::F64, &format!("copy {bits:#x}"));
    }
    table.add(
        &[Type::F64],
        Type::F64,
        "copy %a\n%p: ptr = alloc 16\nstore %p, i64 1\nstore %p, %a\n%r = load %p\nfree %p",
    );
    let written = round_trip(&table.text, Language::Bril, SsaStyle::Variables);
    assert!(written.contains("bits2float"), "{written}");
}

/// Runs Cranelift IR in the interpreter, with `from` replaced by `to`.
struct Rewriting {
    takes_all: bool,
    from: &'static str,
    to: &'static str,
}

impl Engine for Rewriting {
    fn run(&self, task: &Task) -> Result<Vec<Reply>, String> {
        let text = task.program.replace(self.from, self.to);
        let module = clif::read(&text, Reading::Exact).map_err(|error| error.message)?.module;
        let number = |result: &Observed| match result {
            Observed::Int(_, bits) => bits.value as i128,
            Observed::Pointer(_) => unreachable!("Cranelift has no pointers"),
        };
        let reply = |call: &Call| {
            let id = module.function_named(&call.function).unwrap();
            let lanes =
                lanes_of(module.functions[id].param_types()).into_iter().zip(&call.arguments);
            let arguments = Vec::from_iter(lanes.map(|(ty, &number)| number as u128 & ty.mask()));
            match Interpreter::new(&module, 0).run(id, &arguments, FUEL).behaviour.ending {
                Ending::Returned(results) => Reply::Returned {
                    results: results.iter().map(number).collect(),
                    output: Vec::new(),
                },
                Ending::Trapped(_) => Reply::Trapped,
                other => Reply::Unsupported(other.to_string()),
            }
        };
        Ok(task.calls.iter().map(reply).collect())
    }

    fn takes_floats(&self) -> bool {
        self.takes_all
    }

    fn takes_vectors(&self) -> bool {
        self.takes_all
    }
}

#[test]
fn an_engine_gets_floats_and_vectors_only_if_it_takes_them() {
    let verdict = |takes_all: bool, from, to| {
        let (out, engine) = (tempfile::tempdir().unwrap(), Rewriting { takes_all, from, to });
        Check::engine(TextFormat::Clif, engine).cases(60).out(out.path()).run().unwrap().verdict()
    };
    assert_eq!(verdict(true, "fsub", "fsub"), Verdict::Clean);
    for (from, to) in [("= fsub", "= fadd"), ("= extractlane", "= no_such_thing")] {
        assert_eq!(
            [false, true].map(|takes_all| verdict(takes_all, from, to)),
            [Verdict::Clean, Verdict::Findings]
        );
    }
}

#[test]
fn a_computed_nan_keeps_its_class_in_a_format_that_has_no_such_test() {
    let case = include_str!("../../../corpus/class-of-a-computed-nan.ssa");
    let written = phizz_on("opt - --emit clif", case).expect(0).stdout;
    assert_eq!(phizz_on("run - --format clif -- 0.0", &written).expect(0).stdout.trim(), "=> 1");
}
