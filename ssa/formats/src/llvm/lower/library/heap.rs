//! Lowers the functions that allocate and free: those of the C library, and those that `allockind` marks.

use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{
    Binary, Builder, Cond, Derived, Foreign, Function, Linkage, Omission, Op, Symbol, Type, Value,
};
use smallvec::smallvec;

use super::super::attributes::Allocator;
use super::super::body::{Body, Values};
use super::super::functions::Header;

impl<'a> Body<'a, '_> {
    pub(super) fn allocate_zeroed(&mut self, size: Value) -> Value {
        let code = &mut self.code;
        let object = code.value(Op::Alloc, Type::Ptr, &[size]);
        let (has_failed, nothing) =
            (code.compare_with(Cond::Eq, object, 0), code.int(Type::I64, 0));
        let (length, zero) = (code.select(has_failed, nothing, size), code.int(Type::I8, 0));
        self.call_runtime("memset", &[object, zero, length]);
        object
    }

    /// Lowers a call of a function such as Rust's `__rust_alloc`, and names the C function that it is like.
    pub(in super::super) fn allocator_call(
        &mut self,
        callee: &Header<'a>,
        arguments: &[Value],
        results: &[Type],
    ) -> Option<(&'static str, Values)> {
        let Allocator { kind, size, .. } = &callee.attributes.allocator;
        let is = |word: &str| kind.iter().any(|own| own == word);
        let argument = |index: usize, ty: Type| {
            arguments.get(index).copied().filter(|&it| self.code.ty(it) == ty)
        };
        let marked = |has_mark: fn(&Allocator) -> bool| {
            callee.params.iter().position(|(_, attributes)| has_mark(&attributes.allocator))
        };
        // A pass may turn a call of the C library's other allocators into one of `malloc`.
        if arguments.len() != callee.params.len() || super::is_built_in(callee.source.name.as_str())
        {
            return None;
        }
        let lowered = match (results, &size[..]) {
            ([], _) if is("free") => {
                let pointer = argument(marked(|param| param.is_pointer)?, Type::Ptr)?;
                ("free", self.code.values(Op::Free, &[], &[pointer]).into())
            }
            ([Type::Ptr], &[size]) if is("alloc") && (is("zeroed") || is("uninitialized")) => {
                let size = argument(size, Type::I64)?;
                if let Some(index) = marked(|param| param.is_alignment) {
                    self.limit_alignment(argument(index, Type::I64)?);
                }
                let object = match is("zeroed") {
                    true => self.allocate_zeroed(size),
                    false => self.code.value(Op::Alloc, Type::Ptr, &[size]),
                };
                ("malloc", smallvec![object])
            }
            ([Type::Ptr], &[size]) if is("realloc") => {
                let operands = [
                    argument(marked(|param| param.is_pointer)?, Type::Ptr)?,
                    argument(size, Type::I64)?,
                ];
                if let Some(index) = marked(|param| param.is_alignment) {
                    self.limit_alignment(argument(index, Type::I64)?);
                }
                (
                    "realloc",
                    self.code.values(Op::Foreign(Foreign::Reallocate), results, &operands).into(),
                )
            }
            _ => return None,
        };
        // It could tell sizes and alignments apart that `malloc` and `free` do not.
        self.scope.leave_out(self.at, Omission::Instruction, "an allocator other than `malloc`");
        Some(lowered)
    }

    /// Stops a run that asks for more alignment than a heap object has.
    fn limit_alignment(&mut self, alignment: Value) {
        if self
            .code
            .function
            .as_int(alignment)
            .is_some_and(|bytes| bytes <= OBJECT_ALIGNMENT.into())
        {
            return;
        }
        let id = self.helper("limit_alignment", || {
            let mut code = Builder::new(Function::new("phizz.limit_alignment", &[Type::I64], &[]));
            let (stop, done) = (code.function.add_block(), code.function.add_block());
            let is_over =
                code.compare_with(Cond::Ugt, code.function.params()[0], OBJECT_ALIGNMENT.into());
            code.branch(is_over, stop, done);
            code.block = stop;
            code.effect(Op::Foreign(Foreign::Unsupported), &[]);
            code.jump(done);
            code.block = done;
            code.terminate(Op::Return, &[], &[]);
            (code.function.linkage, code.function.notes.is_library) = (Linkage::Internal, true);
            code.function
        });
        let callee = self.code.address_of(Symbol::Function(id));
        self.code.effect(Op::Call, &[callee, alignment]);
    }
}

/// The one operation that the C library's function `name` is, if it has these types.
pub(crate) fn heap_op(name: &str, params: &[Type], results: &[Type]) -> Option<Op> {
    match (name, params, results) {
        ("malloc", [Type::I64], [Type::Ptr]) => Some(Op::Alloc),
        ("realloc", [Type::Ptr, Type::I64], [Type::Ptr]) => Some(Op::Foreign(Foreign::Reallocate)),
        ("free", [Type::Ptr], []) => Some(Op::Free),
        _ => None,
    }
}

/// The size of `count` elements. If the product wraps, it is a size that no object can have.
pub(crate) fn saturated_product(code: &mut Builder, count: Value, size: Value) -> Value {
    if let (Some(count), Some(size)) = (code.function.as_int(count), code.function.as_int(size)) {
        return code.int(Type::I64, (count as u64).saturating_mul(size as u64).into());
    }
    let (product, too_many) = (code.binary(Binary::Mul, count, size), code.int(Type::I64, -1));
    let wraps = code.value(Op::Derived(Derived::UmulOverflows), Type::I1, &[count, size]);
    code.select(wraps, too_many, product)
}
