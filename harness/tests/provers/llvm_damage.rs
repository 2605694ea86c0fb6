//! Small LLVM programs, one mistake in the text of each, and whether running the two shows it.

use fastrand::Rng;
use phizz_formats::{Reading, llvm};
use phizz_interpreter::{Argument, Ruling, Trial, World};
use phizz_ir::Module;

const NUMBERS: [&str; 10] = ["0", "1", "2", "3", "7", "-1", "127", "-128", "undef", "poison"];
const ARITHMETIC: [&str; 15] = [
    "add",
    "add nsw",
    "sub",
    "sub nuw",
    "mul",
    "and",
    "or",
    "xor",
    "shl",
    "lshr",
    "ashr exact",
    "udiv",
    "srem",
    "add",
    "xor",
];

/// What may be put in place of what, by the kind of damage.
#[rustfmt::skip]
pub(crate) const DAMAGE: [(&str, &[(&str, &str)]); 4] = [
    ("attributes", &[
        ("i8 %", "i8 noundef %"), ("i8 %", "i8 range(i8 0, 9) %"), ("i8 %", "i8 returned %"),
        ("i8 @", "noundef i8 @"), ("i8 @", "range(i8 1, 0) i8 @"), ("ptr %p,", "ptr readonly %p,"),
        ("ptr %p,", "ptr writeonly %p,"), ("ptr %p,", "ptr align 8 %p,"), ("ptr %p,", "ptr dereferenceable(9) %p,"),
        (") {", ") memory(none) {"), (") {", ") memory(read) {"), (") {", ") memory(argmem: readwrite) {"),
        (") {", ") noreturn {"), ("= call", "= tail call"), ("align 1 ; load", "align 1, !noundef !{}"),
        ("align 1 ; load", "align 1, !range !{i8 0, i8 9}"),
    ]),
    ("flags", &[
        ("add i8", "add nsw i8"), ("add i8", "add nuw i8"), ("sub i8", "sub nsw i8"), ("mul i8", "mul nuw i8"),
        ("mul i8", "mul nsw i8"), ("shl i8", "shl nsw i8"), ("shl i8", "shl nuw i8"), ("lshr i8", "lshr exact i8"),
        ("udiv i8", "udiv exact i8"), ("= or i8", "= or disjoint i8"), ("icmp ", "icmp samesign "),
        ("zext i8", "zext nneg i8"), ("trunc i16", "trunc nuw i16"), ("trunc i16", "trunc nsw i16"),
        ("getelementptr i8", "getelementptr inbounds i8"), ("i1 false)", "i1 true)"),
    ]),
    ("memory", &[
        ("  store", "  ; store"), ("align 1", "align 2"), ("align 1", "align 16"), ("ptr @g", "ptr @h"),
        ("ptr %s", "ptr @g"), ("ptr %p", "ptr @h"), ("= global", "= constant"), ("[4 x i8], align 4", "[2 x i8], align 4"),
        ("store i8", "store volatile i8"), ("i64 2, i1", "i64 1, i1"), ("zeroinitializer", "undef"),
        ("  call void @llvm.lifetime.start", "  call void @llvm.lifetime.end"), ("@llvm.memmove", "@llvm.memcpy"),
    ]),
    ("values", &[
        ("undef", "poison"), (" 0", " undef"), (" 1", " 2"), ("%a", "%b"), ("freeze i8", "xor i8 0,"), ("slt", "ult"),
        (" eq ", " ne "), ("= add", "= sub"), ("= and", "= or"), ("ashr", "lshr"), ("= mul i8 %a, 2", "= add i8 %a, %a"),
        ("smin", "umin"), ("select i1 %c, i1 %d, i1 false", "and i1 %c, %d"),
    ]),
];

struct Body<'a> {
    random: &'a mut Rng,
    text: String,
    values: Vec<String>,
    pointers: Vec<String>,
    count: usize,
}

impl Body<'_> {
    fn number(&mut self) -> String {
        let names = self.values.iter().rev().take(5).map(String::as_str);
        let choices: Vec<&str> =
            if self.random.u8(..10) < 3 { NUMBERS.into() } else { names.collect() };
        self.random.choice(choices).unwrap().to_owned()
    }

    fn define(&mut self, instruction: &str) -> String {
        self.count += 1;
        self.text += &format!("  %v{} = {instruction}\n", self.count);
        format!("%v{}", self.count)
    }

    fn statement(&mut self, may_call: bool) {
        let (a, b, c) = (self.number(), self.number(), self.number());
        let [p, q] = [(); 2].map(|()| self.random.choice(&self.pointers).unwrap().clone());
        let instruction = match self.random.u8(..17) {
            0 | 1 => return self.text += &format!("  store i8 {a}, ptr {p}, align 1\n"),
            2 => {
                return self.text += &format!(
                    "  call void @llvm.memmove.p0.p0.i64(ptr {p}, ptr {q}, i64 2, i1 false)\n"
                );
            }
            3 => {
                let offset = self.random.choice([-1, 1, 1, 2, 5]).unwrap();
                let moved = self.define(&format!("getelementptr i8, ptr {p}, i64 {offset}"));
                return self.pointers.push(moved);
            }
            4 | 5 => format!("load i8, ptr {p}, align 1 ; load"),
            6 => format!("freeze i8 {a}"),
            7 | 8 => {
                let cond = self.random.choice(["eq", "slt", "ugt"]).unwrap();
                format!(
                    "select i1 {}, i8 {b}, i8 {c}",
                    self.define(&format!("icmp {cond} i8 {a}, {b}"))
                )
            }
            9 => {
                let wide = self.define(&format!("zext i8 {a} to i16"));
                format!("trunc i16 {} to i8", self.define(&format!("mul i16 {wide}, 3")))
            }
            10 if self.random.bool() => format!("call i8 @llvm.smin.i8(i8 {a}, i8 {b})"),
            10 => format!("call i8 @llvm.abs.i8(i8 {a}, i1 false)"),
            11 | 12 if may_call => format!("call i8 @helper(ptr {p}, i8 {a})"),
            _ => format!("{} i8 {a}, {b}", self.random.choice(ARITHMETIC).unwrap()),
        };
        let value = self.define(&instruction);
        self.values.push(value);
    }

    fn statements(&mut self, most: usize, may_call: bool) -> String {
        (0..self.random.usize(1..=most)).for_each(|_| self.statement(may_call));
        self.values.last().unwrap().clone()
    }
}

/// An exported function, which may branch or loop, and a helper that takes a pointer.
pub(crate) fn program(random: &mut Rng) -> String {
    let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    let text = "@g = global [4 x i8] zeroinitializer, align 4\n@h = global [4 x i8] c\"abcd\", align 1\n\
        define internal i8 @helper(ptr %p, i8 %a) {\n";
    let mut body = Body {
        random,
        text: text.to_owned(),
        values: names(&["%a"]),
        pointers: names(&["%p", "%p", "@g"]),
        count: 0,
    };
    let result = body.statements(3, false);
    body.text +=
        &format!("  ret i8 {result}\n}}\ndefine i8 @f(i8 %a, i8 %b, i1 %c, i1 %d) {{\nentry:\n");
    body.text += "  %s = alloca [4 x i8], align 4\n  %both = select i1 %c, i1 %d, i1 false\n  %twice = mul i8 %a, 2\n";
    body.text += "  call void @llvm.lifetime.start.p0(ptr %s)\n  %bit = zext i1 %both to i8\n";
    (body.values, body.pointers) =
        (names(&["%twice", "%bit", "%a", "%b"]), names(&["%s", "@g", "@h"]));
    let first = body.statements(4, true);
    let (start, end) = match body.random.u8(..3) {
        0 => ("br label %more\nmore:", "br label %done\ndone:\n  %r = phi i8".to_owned()),
        1 => ("br i1 %c, label %more, label %done\nmore:", format!("br label %done\ndone:\n  %r = phi i8 [ {first}, %entry ],")),
        _ => (
            "br label %more\nmore:\n  %i = phi i2 [ 0, %entry ], [ %j, %more ]",
            "%j = add i2 %i, -1\n  %again = icmp ne i2 %j, 0\n  br i1 %again, label %more, label %done\ndone:\n  %r = phi i8".to_owned(),
        ),
    };
    body.text += &format!("  {start}\n");
    let last = body.statements(4, true);
    body.text + &format!("  {end} [ {last}, %more ]\n  ret i8 %r\n}}\n")
}

/// `text` with one mistake of that kind, if it has a place for the one that is drawn.
pub(crate) fn damaged(text: &str, kind: usize, random: &mut Rng) -> Option<String> {
    let &(old, new) = random.choice(DAMAGE[kind].1)?;
    let (start, _) = random.choice(Vec::from_iter(text.match_indices(old)))?;
    Some([&text[..start], new, &text[start + old.len()..]].concat())
}

/// Nothing, if the damage has made it invalid.
pub(crate) fn read(text: &str) -> Option<Module> {
    llvm::read(text, Reading::Exact)
        .ok()
        .filter(|imported| imported.gaps.is_empty())
        .map(|imported| imported.module)
}

/// Whether the interpreter, with no solver, finds a call of `@f` on which the two differ.
pub(crate) fn testing_shows(before: &Module, after: &Module, random: &mut Rng) -> bool {
    let (trial, [Some(old), Some(new)]) =
        (Trial::new(before, after), [before, after].map(|module| module.function_named("f")))
    else {
        return false;
    };
    (0..100).any(|_| {
        let argument = |ty: phizz_ir::Type| match random.u8(..12) {
            0 => Argument::Poison,
            1 => Argument::Undef,
            2..7 => Argument::Number(random.choice([0, 1, 2, 127, 128, 255]).unwrap() & ty.mask()),
            _ => Argument::Number(random.u128(..) & ty.mask()),
        };
        let mut world = World {
            arguments: before.functions[old].param_types().map(argument).collect(),
            ..World::default()
        };
        if !after.globals.values().any(|global| global.notes.is_constant) {
            world.write(&"g".into(), 0, &random.u32(..).to_le_bytes());
        }
        matches!(trial.run([old, new], &world), Ruling::Differs(_))
    })
}
