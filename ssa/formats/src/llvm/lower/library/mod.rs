//! Lowers calls of the C library functions that LLVM's passes reason about.
//!
//! Simple ones, such as `malloc`, become instructions. Those that need a loop, such as `memcpy`, are
//! written in phizz IR, and copied into the module when they are first called.

mod command_line;
mod conduct;
mod heap;
mod names;
mod output;

use std::sync::LazyLock;

pub use command_line::set_command_line;
pub(super) use command_line::wrap_main;
pub(super) use conduct::conduct_of;
pub(super) use heap::{heap_op, saturated_product};
pub(super) use names::{familiarity, is_built_in};
use phizz_ir::{
    Binary, Bulk, Cond, Derived, Division, Flags, Foreign, Format, FuncId, Function, Module, Op,
    Symbol, TrapKind, Type, Unary, Value,
};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::body::{Body, Values};
use super::flow::{Inexact, Tolerance};
use crate::llvm::exit_status;
use crate::{Parsed, Reading};

/// No function of the runtime calls another, so each can be copied alone.
static RUNTIME: LazyLock<Module> = LazyLock::new(|| parsed(include_str!("runtime.ssa")));
/// Each function here has the name and the type of the one that it implements.
static STRINGS: LazyLock<Module> = LazyLock::new(|| parsed(include_str!("strings.ssa")));

fn parsed(text: &str) -> Module {
    phizz_ir::text::parse(text).expect("the runtime is well formed")
}

fn implementation(module: &'static Module, name: &str) -> Option<&'static Function> {
    module.functions.values().find(|function| function.name.strip_prefix("phizz.") == Some(name))
}

/// The functions that have been added to the module, by name.
#[derive(Default)]
pub(super) struct Helpers(FxHashMap<String, FuncId>);

impl<'a> Body<'a, '_> {
    /// Returns `None`, and emits nothing, if the function is unknown or is called with unexpected types.
    pub(super) fn library_call(
        &mut self,
        name: &'a str,
        arguments: &[Value],
        results: &[Type],
    ) -> Parsed<Option<Values>> {
        use Type::Ptr;
        const INT: Type = Type::I32;
        const LONG: Type = Type::I64;
        let types: Vec<Type> = arguments.iter().map(|&argument| self.code.ty(argument)).collect();
        let code = &mut self.code;
        Ok(Some(match (name, &types[..], results) {
            _ if let Some(op) = heap_op(name, &types, results)
                && (self.scope.is_exact() || !matches!(op, Op::Foreign(_))) =>
            {
                code.values(op, results, arguments).into()
            }
            ("calloc", [LONG, LONG], [Ptr]) => {
                if self.scope.is_exact() {
                    for &factor in arguments {
                        code.value(Op::Derived(Derived::Noundef), LONG, &[factor]);
                    }
                }
                let size = saturated_product(code, arguments[0], arguments[1]);
                smallvec![self.allocate_zeroed(size)]
            }
            ("abort", [], []) => {
                self.abort(None);
                Values::new()
            }
            ("exit", [INT], []) => {
                self.exit = Some(arguments[0]);
                Values::new()
            }
            ("memset", [Ptr, INT, LONG], [Ptr])
            | ("memcpy" | "memmove", [Ptr, Ptr, LONG], [Ptr]) => {
                let from = if name == "memset" {
                    code.resize(arguments[1], Type::I8, false)
                } else {
                    arguments[1]
                };
                self.write_bytes(name, [arguments[0], from, arguments[2]]);
                smallvec![arguments[0]]
            }
            ("fwrite", [Ptr, LONG, LONG, Ptr], [LONG])
                if arguments[1..3].iter().any(|&it| code.function.as_int(it) == Some(0)) =>
            {
                smallvec![code.int(LONG, 0)]
            }
            ("putchar", [INT], [INT]) => self.putchar(name, arguments[0]),
            ("puts", [Ptr], [INT]) => self.puts(name, arguments[0]),
            ("printf", [Ptr, ..], [INT]) => {
                match self.printf(name, arguments[0], &arguments[1..]) {
                    // It is then a declared function like any other.
                    Err(_) if self.scope.is_exact() => return Ok(None),
                    printed => printed?,
                }
            }
            (_, [_], &[result])
                if let Some(value) = self.integer_function(name, arguments[0], result) =>
            {
                smallvec![value]
            }
            (_, _, &[result]) if let Some(value) = self.math_function(name, arguments, result) => {
                smallvec![value]
            }
            _ if let Some(values) = self.string_function(name, arguments, results) => values,
            (_, _, [])
                if self.scope.reading == Reading::Loose
                    && types.iter().all(|ty| ty.is_int() && ty.width() <= 64) =>
            {
                arguments
                    .iter()
                    .for_each(|&argument| self.code.effect(Op::Output(Format::Line), &[argument]));
                Values::new()
            }
            _ => return Ok(None),
        }))
    }

    fn integer_function(&mut self, name: &str, argument: Value, result: Type) -> Option<Value> {
        let code = &mut self.code;
        Some(match (name, code.ty(argument), result) {
            ("abs", Type::I32, Type::I32) | ("labs" | "llabs", Type::I64, Type::I64) => {
                code.value(Op::Derived(Derived::Abs).with(Flags::NSW), result, &[argument])
            }
            ("ffs", ty @ Type::I32, Type::I32) | ("ffsl" | "ffsll", ty @ Type::I64, Type::I32) => {
                // Zero has as many trailing zeros as it has bits, and must give 0.
                let zeros = code.unary(Unary::Ctz, argument);
                let (position, count) = (
                    code.binary_with(Binary::Add, zeros, 1),
                    code.int(ty, (ty.width() + 1).into()),
                );
                let wrapped =
                    code.value(Op::DivideUnchecked(Division::Urem), ty, &[position, count]);
                code.resize(wrapped, result, false)
            }
            ("toascii", Type::I32, Type::I32) => code.binary_with(Binary::And, argument, 0x7f),
            _ => return None,
        })
    }

    fn string_function(
        &mut self,
        name: &'a str,
        arguments: &[Value],
        results: &[Type],
    ) -> Option<Values> {
        if !is_built_in(name) {
            return None;
        }
        let function = implementation(&STRINGS, if name == "bcmp" { "memcmp" } else { name })?;
        if function.result_types() != results || !self.have_types(arguments, function.param_types())
        {
            return None;
        }
        // With no length, each pointer is to a string, even if the answer needs none of it.
        if self.scope.is_exact() && !function.param_types().any(|ty| ty == Type::I64) {
            for (&argument, ty) in arguments.iter().zip(function.param_types()) {
                self.require_dereferenceable(argument, (ty == Type::Ptr).into(), false);
            }
        }
        let mut value = self.call_copy_of(function, arguments)[0];
        if name == "bcmp" {
            let differs = self.code.compare_with(Cond::Ne, value, 0);
            value = self.code.resize(differs, Type::I32, false);
        }
        if name.ends_with("cmp") && self.scope.is_exact() {
            let (tolerance, loosen) = if name == "bcmp" {
                (Tolerance::Zero, "same_truth")
            } else {
                (Tolerance::Sign, "same_sign")
            };
            value = self.call_runtime(loosen, &[value])[0];
            self.inexact.push(Inexact { value, tolerance, name, at: self.at });
        }
        Some(smallvec![value])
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

    /// Lowers `memcpy`, `memmove` or `memset`.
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
        self.call_copy_of(implementation(&RUNTIME, name).expect("the runtime has it"), arguments)
    }

    fn call_copy_of(&mut self, original: &'static Function, arguments: &[Value]) -> Values {
        let is_exact = self.scope.is_exact();
        // A file that phizz wrote has its own copy, which a round trip should not add to.
        if !is_exact && !self.helpers.0.contains_key(&*original.name) {
            let is_alike =
                |&id: &FuncId| self.module.functions[id].param_types().eq(original.param_types());
            let own = self.module.function_named(&original.name).filter(is_alike);
            self.helpers.0.extend(own.map(|id| (original.name.to_string(), id)));
        }
        let id = self.helper(&original.name, || {
            let mut function = original.clone();
            if is_exact {
                let notes = &mut *function.notes;
                notes.is_library = true;
                match &*original.name {
                    "phizz.memcpy" | "phizz.memmove" => notes.bulk = Some(Bulk::Copy),
                    "phizz.memset" => notes.bulk = Some(Bulk::Fill),
                    name => {
                        notes.conduct.params = conduct::restricted_params(&name["phizz.".len()..])
                    }
                }
            }
            function
        });
        let callee = self.code.address_of(Symbol::Function(id));
        self.code.values(Op::Call, original.result_types(), &[&[callee], arguments].concat()).into()
    }

    /// The function that is known as `name`, which `make` makes the first time that it is needed.
    pub(super) fn helper(&mut self, name: &str, make: impl FnOnce() -> Function) -> FuncId {
        *self.helpers.0.entry(name.to_owned()).or_insert_with(|| self.module.functions.push(make()))
    }
}
