//! Translates calls of the few C library functions that test programs use.
//!
//! Simple ones, such as `malloc`, become instructions. Those that need a loop, such as `memcpy`, are
//! written in `runtime.ssa` and copied into the module when they are first called.

use std::sync::LazyLock;

use phizz_ir::{
    Binary, Builder, Cond, Constant, Datum, Derived, Foreign, Format, Function, Global, Linkage,
    Module, Omission, Op, Promised, Symbol, TrapKind, Type, Value,
};
use smallvec::smallvec;

use super::body::{Body, Values};
use super::tokens::Cursor;
use crate::llvm::exit_status;
use crate::{Parsed, Reading};

/// No function of the runtime calls another, so each can be copied alone.
static RUNTIME: LazyLock<Module> = LazyLock::new(|| {
    phizz_ir::text::parse(include_str!("runtime.ssa")).expect("the runtime is well formed")
});

const ARGUMENT_COUNT: &str = "phizz.argc";
const ARGUMENT_POINTERS: &str = "phizz.argv";
const ARGUMENT_TEXT: &str = "phizz.arguments";

impl<'a> Body<'a, '_> {
    /// Returns `None` if the function is unknown, or is called with unexpected argument types.
    pub(super) fn library_call(
        &mut self,
        name: &str,
        arguments: &[Value],
        at: Cursor<'a>,
    ) -> Parsed<Option<Values>> {
        let types: Vec<Type> = arguments.iter().map(|&argument| self.code.ty(argument)).collect();
        let code = &mut self.code;
        Ok(Some(match (name, &types[..]) {
            ("malloc", [Type::I64]) => smallvec![code.value(Op::Alloc, Type::Ptr, arguments)],
            ("free", [Type::Ptr]) => code.values(Op::Free, &[], arguments).into(),
            ("abs", [Type::I32]) | ("labs" | "llabs", [Type::I64]) => {
                smallvec![code.value(Op::Promised(Promised::AbsNsw), types[0], arguments)]
            }
            ("abort", []) => {
                self.abort(None);
                Values::new()
            }
            ("exit", [Type::I32]) => {
                self.exit = Some(arguments[0]);
                Values::new()
            }
            ("calloc", [Type::I64, Type::I64]) => {
                let size = saturated_product(code, arguments[0], arguments[1]);
                let object = code.value(Op::Alloc, Type::Ptr, &[size]);
                let (has_failed, nothing) =
                    (code.compare_with(Cond::Eq, object, 0), code.int(Type::I64, 0));
                let (length, zero) =
                    (code.select(has_failed, nothing, size), code.int(Type::I8, 0));
                self.call_runtime("memset", &[object, zero, length]);
                smallvec![object]
            }
            ("memset", [Type::Ptr, Type::I32, Type::I64])
            | ("memcpy" | "memmove", [Type::Ptr, Type::Ptr, Type::I64]) => {
                let from = if name == "memset" {
                    code.resize(arguments[1], Type::I8, false)
                } else {
                    arguments[1]
                };
                self.write_bytes(name, [arguments[0], from, arguments[2]]);
                smallvec![arguments[0]]
            }
            ("memcmp" | "bcmp", [Type::Ptr, Type::Ptr, Type::I64]) => {
                self.compare_bytes("memcmp", arguments, at)
            }
            ("strcmp", [Type::Ptr, Type::Ptr]) => self.compare_bytes(name, arguments, at),
            ("strlen", [Type::Ptr]) => {
                self.scope.leave_out(at, Omission::Guarantee, "`@strlen` of `undef` or poison");
                self.call_runtime(name, arguments)
            }
            ("putchar", [Type::I32]) => {
                let byte = self.put_byte(arguments[0]);
                let result = self.code.resize(byte, Type::I32, false);
                self.guess(result, at)
            }
            ("puts", [Type::Ptr]) => {
                self.call_runtime("put_string", arguments);
                self.put_text(b"\n");
                self.some_count(at)
            }
            ("printf", [Type::Ptr, ..]) => {
                let format = self
                    .fixed_string(arguments[0])
                    .ok_or_else(|| at.unsupported("a format that is not a constant"))?;
                let unsupported = || {
                    at.unsupported(format_args!(
                        "the format \"{}\", with these arguments,",
                        format.escape_ascii()
                    ))
                };
                self.printf(&format, &arguments[1..]).ok_or_else(unsupported)?;
                self.some_count(at)
            }
            _ if self.scope.reading == Reading::Loose
                && types.iter().all(|ty| ty.is_int() && ty.width() <= 64) =>
            {
                arguments
                    .iter()
                    .for_each(|&argument| code.effect(Op::Output(Format::Line), &[argument]));
                Values::new()
            }
            _ => return Ok(None),
        }))
    }

    /// Ends the program. `means` distinguishes the trap intrinsics from each other and from C's `abort`.
    pub(super) fn abort(&mut self, means: Option<Value>) {
        if self.scope.is_exact() {
            let means = means.unwrap_or_else(|| self.code.int(Type::I1, 0));
            self.code.effect(Op::Foreign(Foreign::Abort), &[means]);
        } else {
            self.exit = Some(self.code.int(Type::I32, exit_status(TrapKind::User).into()));
        }
    }

    /// Translates `memcpy`, `memmove` or `memset`.
    pub(super) fn write_bytes(&mut self, name: &str, arguments: [Value; 3]) {
        if name == "memcpy" && self.scope.is_exact() {
            let overlaps = self.code.value(Op::Foreign(Foreign::Overlaps), Type::I1, &arguments);
            // With nothing to copy, the pointers may be anything.
            let (is_empty, no) =
                (self.code.compare_with(Cond::Eq, arguments[2], 0), self.code.int(Type::I1, 0));
            let overlaps = self.code.select(is_empty, no, overlaps);
            self.require(overlaps, false);
        }
        self.call_runtime(name, &arguments);
    }

    /// Translates `memcmp` or `strcmp`, and notes the call as unmodelled. The runtime's version is
    /// inexact: it gives just one of the allowed results, stops at the first difference, and is undefined
    /// on an unknown byte.
    fn compare_bytes(&mut self, name: &str, arguments: &[Value], at: Cursor<'a>) -> Values {
        self.scope.leave_out(
            at,
            Omission::Meaning,
            format_args!("the exact result of `@{}`", at.peek().text),
        );
        self.call_runtime(name, arguments)
    }

    /// Finishes a pending `exit`. If it ends its block and its status stands for a trap, this returns the
    /// trap. Otherwise it emits code that ends the program.
    pub(super) fn settle_exit(&mut self, ends_block: bool) -> Option<TrapKind> {
        let status = self.exit.take()?;
        let bits = self.code.function.as_int(status);
        let kind = TrapKind::ALL.into_iter().find(|&kind| Some(exit_status(kind) as u128) == bits);
        match (kind, bits) {
            (Some(_), _) if ends_block => return kind,
            _ if self.scope.is_exact() => {
                if kind.is_some() || bits.is_none() {
                    self.call_runtime("trap_for", &[status]);
                }
                self.code.effect(Op::Foreign(Foreign::Exit), &[status]);
            }
            (None, Some(_)) if ends_block => return Some(TrapKind::User),
            _ => {
                let user = self.code.int(Type::I32, exit_status(TrapKind::User).into());
                [status, user]
                    .into_iter()
                    .for_each(|status| drop(self.call_runtime("trap_for", &[status])));
            }
        }
        None
    }

    pub(super) fn call_runtime(&mut self, name: &str, arguments: &[Value]) -> Values {
        let name = format!("phizz.{name}");
        let original =
            &RUNTIME.functions[RUNTIME.function_named(&name).expect("the runtime has it")];
        let is_same = |function: &Function| {
            function.name == original.name
                && function.param_types().eq(original.param_types())
                && function.notes.is_library == self.scope.is_exact()
        };
        let id =
            self.module.functions.iter().rfind(|(_, function)| is_same(function)).map(|(id, _)| id);
        let id = id.unwrap_or_else(|| {
            let mut function = original.clone();
            if self.scope.is_exact() {
                function.notes.is_library = true;
                function.notes.bulk = match &*name {
                    "phizz.memcpy" | "phizz.memmove" => Some(phizz_ir::Bulk::Copy),
                    "phizz.memset" => Some(phizz_ir::Bulk::Fill),
                    _ => None,
                };
            }
            self.module.functions.push(function)
        });
        let callee = self.code.address_of(Symbol::Function(id));
        self.code.values(Op::Call, original.result_types(), &[&[callee], arguments].concat()).into()
    }

    /// The result of `printf` or `puts`. Bytes written are not counted, so this is an arbitrary number.
    fn some_count(&mut self, at: Cursor<'a>) -> Values {
        let unset = self.code.function.constant(Type::I32, Constant::Unset);
        let count = self.code.value(Op::Freeze, Type::I32, &[unset]);
        self.guess(count, at)
    }

    /// Marks `result` as inexact, because it would differ if output failed. Using it is unmodelled.
    fn guess(&mut self, result: Value, at: Cursor<'a>) -> Values {
        self.by_products.push(result);
        self.guesses.push((result, at));
        smallvec![result]
    }

    /// The C string at `address`, if that is a global that never changes.
    fn fixed_string(&self, address: Value) -> Option<Vec<u8>> {
        let id = self.code.function.as_global(address)?;
        let byte = |datum: &Datum| {
            if let &Datum::Int(Type::I8, byte @ 1..) = datum { Some(byte as u8) } else { None }
        };
        let data = &self.module.globals[id].data;
        let text: Vec<u8> = data.iter().map_while(byte).collect();
        let is_ended =
            matches!(data.get(text.len()), Some(Datum::Int(Type::I8, 0) | Datum::Zero(_)));
        (is_ended && self.scope.read_only.contains(&id)).then_some(text)
    }

    fn put_byte(&mut self, value: Value) -> Value {
        let byte = self.code.resize(value, Type::I8, false);
        self.code.effect(Op::Output(Format::Byte), &[byte]);
        byte
    }

    fn put_text(&mut self, text: &[u8]) {
        for &byte in text {
            let byte = self.code.int(Type::I8, byte.into());
            self.put_byte(byte);
        }
    }

    fn printf(&mut self, mut format: &[u8], arguments: &[Value]) -> Option<()> {
        let mut arguments = arguments.iter().copied();
        while let Some(start) = format.iter().position(|&byte| byte == b'%') {
            self.put_text(&format[..start]);
            let directive = &format[start + 1..];
            let digits = directive.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let letters =
                directive[digits..].iter().take_while(|byte| b"hlzjt".contains(byte)).count();
            let (width, length, &conversion) = (
                &directive[..digits],
                &directive[digits..digits + letters],
                directive.get(digits + letters)?,
            );
            format = &directive[digits + letters + 1..];

            if conversion == b'%' {
                self.put_text(b"%");
                continue;
            }
            let argument = arguments.next()?;
            let ty = match length {
                b"hh" => Type::I8,
                b"h" => Type::I16,
                b"" => Type::I32,
                _ => Type::I64,
            };
            match (conversion, self.code.ty(argument), width) {
                (b's' | b'c', ..) if !length.is_empty() => return None,
                (b's', Type::Ptr, []) => drop(self.call_runtime("put_string", &[argument])),
                (_, Type::Ptr, _) => return None,
                (_, given, _) if given.width() < ty.width() => return None,
                (b'c', _, []) => drop(self.put_byte(argument)),
                (b'd' | b'i', _, []) => {
                    let ends_line = format.starts_with(b"\n");
                    format = &format[usize::from(ends_line)..];
                    let number = self.code.resize(argument, ty, true);
                    self.code.effect(
                        Op::Output(if ends_line { Format::Line } else { Format::Decimal }),
                        &[number],
                    );
                }
                _ => {
                    let number = self.code.resize(argument, ty, false);
                    self.put_number(number, conversion, std::str::from_utf8(width).ok()?)?;
                }
            }
        }
        self.put_text(format);
        Some(())
    }

    fn put_number(&mut self, number: Value, conversion: u8, width: &str) -> Option<()> {
        let base = match conversion {
            b'd' | b'i' | b'u' => 10,
            b'x' | b'X' => 16,
            b'o' => 8,
            _ => return None,
        };
        let (code, is_signed) = (&mut self.code, matches!(conversion, b'd' | b'i'));
        let wide = code.resize(number, Type::I64, is_signed);
        let is_negative =
            if is_signed { code.compare_with(Cond::Slt, wide, 0) } else { code.int(Type::I1, 0) };
        let ten = if conversion == b'X' { b'A' } else { b'a' };
        let settings = [
            (Type::I64, base),
            (Type::I8, ten.into()),
            (Type::I64, format!("0{width}").parse::<u16>().ok()?.into()),
            (Type::I1, width.starts_with('0').into()),
        ];
        let settings = settings.map(|(ty, number)| code.int(ty, number));
        self.call_runtime("put_number", &[&[wide, is_negative], &settings[..]].concat());
        Some(())
    }
}

/// The size that `calloc` is asked for. If the product wraps, it is a size that no object can have.
fn saturated_product(code: &mut Builder, count: Value, size: Value) -> Value {
    if let (Some(count), Some(size)) = (code.function.as_int(count), code.function.as_int(size)) {
        return code.int(Type::I64, (count as u64).saturating_mul(size as u64).into());
    }
    let (product, too_many) = (code.binary(Binary::Mul, count, size), code.int(Type::I64, -1));
    let wraps = code.value(Op::Derived(Derived::UmulOverflows), Type::I1, &[count, size]);
    code.select(wraps, too_many, product)
}

/// Makes `main(argc, argv)` callable, through a `main` with no parameters.
pub(super) fn wrap_main(module: &mut Module) {
    let takes_arguments = |&id: &_| module.functions[id].param_types().eq([Type::I32, Type::Ptr]);
    let Some(id) = module.function_named("main").filter(takes_arguments) else { return };
    let inner = &mut module.functions[id];
    let mut code = Builder::new(Function::new("main", &[], inner.result_types()));
    (inner.name, inner.linkage, code.function.linkage) =
        ("phizz.main".into(), Linkage::Internal, Linkage::Exported);

    let [count, pointers, _] = [ARGUMENT_COUNT, ARGUMENT_POINTERS, ARGUMENT_TEXT].map(|name| {
        Symbol::Global(module.globals.push(Global::new(name, Linkage::Internal, Vec::new())))
    });
    let [callee, count, pointers] =
        [Symbol::Function(id), count, pointers].map(|symbol| code.address_of(symbol));
    let count = code.value(Op::Load, Type::I32, &[count]);
    let results =
        code.values(Op::Call, module.functions[id].result_types(), &[callee, count, pointers]);
    code.terminate(Op::Return, &results, &[]);
    module.functions.push(code.function);
    set_command_line(module, &[]);
}

/// Sets the command-line arguments of `main(argc, argv)`. Returns whether the module has such a `main`.
pub fn set_command_line(module: &mut Module, words: &[&str]) -> bool {
    let named = |name: &str| {
        module.globals.iter().find(|(_, global)| &*global.name == name).map(|(id, _)| id)
    };
    let [Some(count), Some(pointers), Some(text)] =
        [ARGUMENT_COUNT, ARGUMENT_POINTERS, ARGUMENT_TEXT].map(named)
    else {
        return false;
    };
    let (mut bytes, mut starts) = (Vec::new(), Vec::new());
    for word in ["main"].iter().chain(words) {
        starts.push(Datum::Address(Symbol::Global(text), bytes.len() as i64));
        bytes.extend(word.bytes().chain([0]).map(|byte| Datum::Int(Type::I8, byte.into())));
    }
    module.globals[count].data = vec![Datum::Int(Type::I32, starts.len() as u128)];
    module.globals[pointers].data = [starts, vec![Datum::Zero(8)]].concat();
    module.globals[text].data = bytes;
    true
}
