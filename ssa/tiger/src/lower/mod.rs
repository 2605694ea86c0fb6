//! Type-checks a Tiger program and lowers it to ordered form.
//!
//! Each source variable becomes one IR variable, and there are no Φs. The blocks are in source order, so
//! they nest as the statements do.
//!
//! A variable that a nested function uses lives in its owner's frame, which inner functions reach through
//! static links. At the top level it lives in a global. An array is a heap object that holds its length
//! and then its elements, in 8 bytes each.

mod control;
mod decl;
mod expr;
mod scope;

use phizz_ir::{
    Block, Builder, Datum, FuncId, Function, Global, Linkage, Module, Op, SourceError, Symbol,
    Type, Value,
};
use scope::{Place, Scope, Ty};

use super::ast::{Expr, Name, Program};
use super::escape::Escapes;

type Lowered<T> = Result<T, SourceError>;

const CELL_BYTES: u32 = 8;

/// Lowers `program` to a [canonical](Function::canonical) module.
pub fn lower(program: &Program) -> Lowered<Module> {
    let mut lowering = Lowering {
        escapes: Escapes::of(program),
        module: Module::default(),
        scope: Scope::new(),
        current: Activation::new(Function::new("main", &[], &[]), 0, 0),
    };
    match program {
        Program::Expression(body) => lowering.main(body)?,
        Program::Declarations(decls) => lowering.exported_decls(decls)?,
    }
    for function in lowering.module.functions.values_mut() {
        // Blocks are created early but terminated in source order, so sort them by their terminators.
        let mut blocks = function.cfg().blocks()[1..].to_vec();
        blocks.sort_by_key(|&block| function.terminator(block));
        function.permute_layout(|layout| layout.copy_from_slice(&blocks));
    }
    lowering.module.canonicalize();
    Ok(lowering.module)
}

struct Lowering<'a> {
    escapes: Escapes<'a>,
    module: Module,
    scope: Scope<'a>,
    current: Activation,
}

/// How code gets at a variable.
enum Located {
    /// It is in memory, at this address.
    At(Value),
    /// It is this IR variable, or this constant.
    Value(Value),
}

/// The function being written.
struct Activation {
    code: Builder,
    /// How many functions enclose its body. Those above level 1 take a static link.
    level: usize,
    frame_cells: u32,
    frame: Option<Value>,
    /// Where `break` goes.
    loop_exit: Option<Block>,
}

impl Activation {
    fn new(function: Function, level: usize, frame_cells: u32) -> Activation {
        Activation {
            code: Builder::new(function),
            level,
            frame_cells,
            frame: None,
            loop_exit: None,
        }
    }

    /// The frame of the enclosing function at `level`, or of this one.
    fn frame_at(&mut self, level: usize) -> Value {
        if level == self.level {
            return self.own_frame();
        }
        let mut frame = self.code.function.params()[0];
        for _ in level + 1..self.level {
            frame = self.code.value(Op::Load, Type::Ptr, &[frame]);
        }
        frame
    }

    /// This function's frame, which holds the static link and then the escaping variables. It is created
    /// when it is first needed.
    fn own_frame(&mut self) -> Value {
        *self.frame.get_or_insert_with(|| {
            let frame = self.code.slot((1 + self.frame_cells) * CELL_BYTES);
            if self.level > 1 {
                let function = &mut self.code.function;
                let (entry, link) = (function.cfg().entry(), function.params()[0]);
                function.append(entry, Op::Store, &[frame, link], &[]);
            }
            frame
        })
    }

    fn locate(&mut self, place: Place) -> Located {
        match place {
            Place::Local(variable) => Located::Value(variable),
            Place::Array(global) => Located::Value(self.code.address_of(Symbol::Global(global))),
            Place::Global(global) => Located::At(self.code.address_of(Symbol::Global(global))),
            Place::Frame { level, cell } => {
                let frame = self.frame_at(level);
                Located::At(self.code.offset(frame, ((1 + cell) * CELL_BYTES).into()))
            }
        }
    }

    fn read(&mut self, place: Place, ty: Type) -> Value {
        match self.locate(place) {
            Located::At(address) => self.code.value(Op::Load, ty, &[address]),
            Located::Value(value) => value,
        }
    }

    fn write(&mut self, place: Place, value: Value) {
        match self.locate(place) {
            Located::At(address) => self.code.effect(Op::Store, &[address, value]),
            Located::Value(variable) => self.code.assign(variable, Op::Copy, &[value]),
        }
    }
}

/// The type of an expression, and its value unless the type is [`Ty::Unit`].
#[derive(Clone, Copy)]
struct Typed {
    ty: Ty,
    value: Option<Value>,
}

impl Typed {
    const UNIT: Typed = Typed { ty: Ty::Unit, value: None };

    fn new(ty: Ty, value: Value) -> Typed {
        Typed { ty, value: Some(value) }
    }
}

impl<'a> Lowering<'a> {
    fn code(&mut self) -> &mut Builder {
        &mut self.current.code
    }

    fn main(&mut self, body: &'a Expr) -> Lowered<()> {
        let id = self.add_function("main", &[], Ty::Unit, Linkage::Exported);
        let result = self.expr(body)?;
        self.code().function.set_result_types(result.ty.to_ir().as_slice());
        self.code().function.linkage = Linkage::Exported;
        self.code().terminate(Op::Return, result.value.as_slice(), &[]);
        std::mem::swap(&mut self.module.functions[id], &mut self.current.code.function);
        Ok(())
    }

    fn add_function(
        &mut self,
        name: &str,
        params: &[Type],
        result: Ty,
        linkage: Linkage,
    ) -> FuncId {
        let mut function =
            Function::new(&self.scope.symbol_for(name), params, result.to_ir().as_slice());
        function.linkage = linkage;
        self.module.functions.push(function)
    }

    fn add_global(
        &mut self,
        name: &Name,
        linkage: Linkage,
        data: Vec<Datum>,
    ) -> phizz_ir::GlobalId {
        let name = self.scope.symbol_for(&name.text);
        self.module.globals.push(Global::new(name, linkage, data))
    }
}
