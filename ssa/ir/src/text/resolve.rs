//! Turns a [`syntax`] tree into a module.
//!
//! It resolves names, infers the types of literals, and maps any error from the verifier back to a place
//! in the text.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::implied::Context;
use super::parser::{fit, float};
use super::syntax::{self, Name, OperandKind};
use crate::{
    Block, Class, Constant, Datum, Edge, FuncId, Function, Global, Inst, Module, Op, Place, Shape,
    Slot, SourceError, Span, Symbol, Type, Value, did_you_mean, verify,
};

type Resolved<T> = Result<T, SourceError>;

pub(super) fn resolve(file: &syntax::File<'_>) -> Resolved<Module> {
    let mut module = Module::default();
    let mut symbols = Scope::new("@", "function or global");
    let mut signatures: PrimaryMap<FuncId, Vec<Type>> = PrimaryMap::new();
    for global in &file.globals {
        let id = module.globals.push(Global::new(global.name.text, global.linkage, Vec::new()));
        symbols.define(&global.name, Symbol::Global(id))?;
    }
    for function in &file.functions {
        let id = signatures.push(function.params.iter().map(|&(_, ty, _)| ty).collect());
        symbols.define(&function.name, Symbol::Function(id))?;
    }
    for (written, global) in file.globals.iter().zip(module.globals.values_mut()) {
        global.class = written
            .class
            .as_ref()
            .map(|(parent, methods)| class(&symbols, parent.as_ref(), methods))
            .transpose()?;
        for datum in &written.data {
            global.data.push(match datum {
                syntax::Datum::Plain(datum) => *datum,
                syntax::Datum::Address(name, offset) => {
                    Datum::Address(symbols.find(name)?, *offset)
                }
            });
        }
    }
    let mut spans: PrimaryMap<FuncId, Spans> = PrimaryMap::new();
    for written in &file.functions {
        let mut resolver = Resolver::new(written, &symbols, &signatures);
        resolver.declare(written)?;
        resolver.define(written)?;
        module.functions.push(resolver.function);
        spans.push(resolver.spans);
    }
    if let Err(error) = verify(&module) {
        let span = match (error.symbol, error.place) {
            (Symbol::Function(id), Place::Inst(inst)) => &spans[id].insts[inst],
            (Symbol::Function(id), Place::Block(block)) => &spans[id].blocks[block],
            _ => &symbols.entries[error.name.as_str()].1,
        };
        return Err(SourceError::new(span, error.message));
    }
    module.canonicalize();
    Ok(module)
}

fn class(
    symbols: &Scope<'_, Symbol>,
    parent: Option<&Name<'_>>,
    methods: &[Name<'_>],
) -> Resolved<Class> {
    let is_not = |name: &Name<'_>, kind: &str| {
        SourceError::new(&name.span, format!("`@{}` is not a {kind}", name.text))
    };
    let parent = parent.map(|name| match symbols.find(name)? {
        Symbol::Global(id) => Ok(id),
        Symbol::Function(_) => Err(is_not(name, "class")),
    });
    let methods = methods.iter().map(|name| match symbols.find(name)? {
        Symbol::Function(id) => Ok(id),
        Symbol::Global(_) => Err(is_not(name, "function")),
    });
    Ok(Class { parent: parent.transpose()?, methods: methods.collect::<Resolved<_>>()? })
}

/// The definitions of one kind of name, such as values or blocks.
struct Scope<'a, T> {
    sigil: &'static str,
    kind: &'static str,
    entries: FxHashMap<&'a str, (T, Span)>,
}

impl<'a, T: Copy> Scope<'a, T> {
    fn new(sigil: &'static str, kind: &'static str) -> Self {
        Scope { sigil, kind, entries: FxHashMap::default() }
    }

    fn define(&mut self, name: &Name<'a>, entry: T) -> Resolved<()> {
        match self.entries.insert(name.text, (entry, name.span.clone())) {
            None => Ok(()),
            Some((_, first)) => {
                let later = if first.start > name.span.start { &first } else { &name.span };
                let message =
                    format!("there is already a {} `{}{}`", self.kind, self.sigil, name.text);
                Err(SourceError::new(later, message))
            }
        }
    }

    fn get(&self, name: &str) -> Option<T> {
        self.entries.get(name).map(|&(entry, _)| entry)
    }

    fn find(&self, name: &Name<'_>) -> Resolved<T> {
        self.get(name.text).ok_or_else(|| {
            let mut known: Vec<&str> = self.entries.keys().copied().collect();
            known.sort_unstable();
            let hint = did_you_mean(name.text, known);
            let message = format!("there is no {} `{}{}`{hint}", self.kind, self.sigil, name.text);
            SourceError::new(&name.span, message)
        })
    }
}

#[derive(Default)]
struct Spans {
    insts: SecondaryMap<Inst, Span>,
    blocks: SecondaryMap<Block, Span>,
}

struct Resolver<'a, 'm> {
    symbols: &'m Scope<'a, Symbol>,
    signatures: &'m PrimaryMap<FuncId, Vec<Type>>,
    function: Function,
    values: Scope<'a, Value>,
    blocks: Scope<'a, Block>,
    slots: Scope<'a, Slot>,
    spans: Spans,
}

impl<'a, 'm> Resolver<'a, 'm> {
    fn new(
        written: &syntax::Function<'a>,
        symbols: &'m Scope<'a, Symbol>,
        signatures: &'m PrimaryMap<FuncId, Vec<Type>>,
    ) -> Self {
        let mut function = Function::new(written.name.text, &[], &written.result_types);
        (function.linkage, function.is_pure) = (written.linkage, written.is_pure);
        let mut spans = Spans::default();
        spans.blocks[function.cfg().entry()] = written.name.span.clone();
        Resolver {
            symbols,
            signatures,
            function,
            values: Scope::new("%", "value"),
            blocks: Scope::new("", "block"),
            slots: Scope::new("$", "slot"),
            spans,
        }
    }

    /// Creates everything that has a name, since a use may be written before its definition.
    fn declare(&mut self, written: &syntax::Function<'a>) -> Resolved<()> {
        for (name, ty, is_restricted) in &written.params {
            let param = self.function.add_param(*ty);
            self.function.restricted.extend(is_restricted.then_some(param));
            self.function.name_value(param, name.text);
            self.values.define(name, param)?;
        }
        for (name, size) in &written.slots {
            let slot = self.function.add_slot(*size);
            self.function.name_slot(slot, name.text);
            self.slots.define(name, slot)?;
        }
        for (index, block) in written.blocks.iter().enumerate() {
            let id =
                if index == 0 { self.function.cfg().entry() } else { self.function.add_block() };
            if let Some(label) = &block.label {
                self.function.name_block(id, label.text);
                self.blocks.define(label, id)?;
                self.spans.blocks[id] = label.span.clone();
            }
        }
        let insts = written.blocks.iter().flat_map(|block| &block.insts);
        for (name, ty) in insts.flat_map(|inst| &inst.results) {
            match (self.values.get(name.text), *ty) {
                (Some(value), Some(ty)) => self.check_annotation(value, ty, &name.span)?,
                (None, Some(ty)) => {
                    let value = self.function.add_value(ty);
                    self.function.name_value(value, name.text);
                    self.values.define(name, value)?;
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    fn define(&mut self, written: &syntax::Function<'a>) -> Resolved<()> {
        let mut phis = Vec::new();
        for (index, block) in written.blocks.iter().enumerate() {
            let id = self.function.cfg().blocks()[index];
            for inst in &block.insts {
                let created = self.inst(id, inst)?;
                self.spans.insts[created] = inst.span.clone();
                if inst.op == Op::Phi {
                    phis.push((id, created, inst));
                }
            }
        }
        // A missing terminator would look like a missing edge here, so let the verifier report it.
        if self.function.cfg().blocks().iter().any(|&b| self.function.try_terminator(b).is_none()) {
            return Ok(());
        }
        phis.into_iter().try_for_each(|(block, phi, inst)| self.phi_inputs(block, phi, inst))
    }

    fn inst(&mut self, block: Block, inst: &syntax::Inst<'a>) -> Resolved<Inst> {
        let fail = |message: &str| Err(SourceError::new(&inst.span, message));
        if self.function.try_terminator(block).is_some() {
            return fail("this follows the block's terminator; start a new block with a label");
        }
        let results = inst.results.iter().map(|(name, _)| self.result(name));
        let results: Vec<Value> = results.collect::<Resolved<_>>()?;
        if inst.op == Op::Phi {
            return match results[..] {
                _ if !self.function.body(block).is_empty() => {
                    fail("Φs must come first in their block")
                }
                [result] => Ok(self.function.add_phi(block, result)),
                _ => fail("a Φ has exactly one result"),
            };
        }
        let operands = self.operands(inst, results.first().copied())?;
        if !inst.op.is_terminator() {
            return Ok(self.function.append(block, inst.op.with(inst.flags), &operands, &results));
        }
        if !results.is_empty() {
            return fail("a terminator has no result");
        }
        let targets = inst.labels.iter().map(|label| self.blocks.find(label));
        let targets: Vec<Block> = targets.collect::<Resolved<_>>()?;
        Ok(self.function.terminate(block, inst.op, &operands, &targets))
    }

    fn result(&self, name: &Name<'_>) -> Resolved<Value> {
        self.values.get(name.text).ok_or_else(|| {
            let message = format!("`%{0}` needs a type, as in `%{0}: i32`", name.text);
            SourceError::new(&name.span, message)
        })
    }

    /// If a Φ names a predecessor several times, its inputs are matched to that block's edges in order.
    fn phi_inputs(&mut self, block: Block, phi: Inst, inst: &syntax::Inst<'a>) -> Resolved<()> {
        let cfg = self.function.cfg();
        let mut waiting: FxHashMap<Block, Vec<Edge>> = FxHashMap::default();
        for &edge in cfg.in_edges(block).iter().rev() {
            waiting.entry(cfg.source(edge)).or_default().push(edge);
        }
        let inputs = self.operands(inst, Some(self.function.result(phi)))?;
        for (label, input) in inst.labels.iter().zip(inputs) {
            let edges = waiting.get_mut(&self.blocks.find(label)?);
            let how_many = if edges.is_some() { "no further edge" } else { "no edge" };
            let Some(edge) = edges.and_then(Vec::pop) else {
                let message = format!("{how_many} leads from `{}` to this block", label.text);
                return Err(SourceError::new(&label.span, message));
            };
            self.function.set_phi_input(phi, edge, input);
        }
        let Some(&missed) = waiting.values().flatten().min() else { return Ok(()) };
        let message = match self.function.block_label(self.function.cfg().source(missed)) {
            Some(source) => format!("this Φ has no input for an edge from `{source}`"),
            None => {
                "this Φ has no input for the edge from the entry block, which needs a label".into()
            }
        };
        Err(SourceError::new(&inst.span, message))
    }

    fn operands(&mut self, inst: &syntax::Inst<'a>, result: Option<Value>) -> Resolved<Vec<Value>> {
        let named = inst.operands.iter().map(|operand| self.named_operand(operand));
        let named: Vec<Option<Value>> = named.collect::<Resolved<_>>()?;
        let types: Vec<Option<Type>> = std::iter::zip(&named, &inst.operands)
            .map(|(value, operand)| value.map(|value| self.function.ty(value)).or(operand.ty))
            .collect();
        let callee = named.first().and_then(|&callee| self.function.as_function(callee?));
        let signature = match (inst.op, callee) {
            (Op::Call | Op::CallPure, Some(id)) => self.signatures[id].clone(),
            (Op::Return, _) => self.function.result_types().to_vec(),
            _ => Vec::new(),
        };
        let result = result.map(|result| self.function.ty(result));
        let context = Context { op: inst.op, operands: &types, result, signature: &signature };
        // A surplus literal gets an arbitrary type, so that the verifier reports the operand count.
        let places = match inst.op.shape() {
            Shape::Fixed { operands, .. } => operands.len(),
            Shape::Variadic if inst.op == Op::Return => signature.len(),
            Shape::Variadic if matches!(inst.op, Op::Call | Op::CallPure) => signature.len() + 1,
            Shape::Variadic => usize::MAX,
        };
        let mut operands = Vec::with_capacity(named.len());
        for (index, operand) in inst.operands.iter().enumerate() {
            let surplus = (index >= places).then_some(Type::Int(Type::MAX_WIDTH));
            operands.push(match named[index] {
                Some(value) => value,
                None => self
                    .literal(operand, operand.ty.or(context.type_of_operand(index)).or(surplus))?,
            });
        }
        Ok(operands)
    }

    fn named_operand(&mut self, operand: &syntax::Operand<'a>) -> Resolved<Option<Value>> {
        let name = |text| Name { text, span: operand.span.clone() };
        let value = match operand.kind {
            OperandKind::Value(text) => self.values.find(&name(text))?,
            OperandKind::Symbol(text) => {
                self.function.constant(Type::Ptr, Constant::Symbol(self.symbols.find(&name(text))?))
            }
            OperandKind::Slot(text) => {
                self.function.constant(Type::Ptr, Constant::Slot(self.slots.find(&name(text))?))
            }
            _ => return Ok(None),
        };
        if let Some(ty) = operand.ty {
            self.check_annotation(value, ty, &operand.span)?;
        }
        Ok(Some(value))
    }

    fn literal(&mut self, operand: &syntax::Operand<'a>, ty: Option<Type>) -> Resolved<Value> {
        let fail = |message: &str| Err(SourceError::new(&operand.span, message));
        let ty = match ty {
            None => return fail("nothing gives this constant a type; write one, as in `i32 7`"),
            Some(Type::Mem) => return fail("a memory state cannot be a constant"),
            Some(ty) => ty,
        };
        let constant = match operand.kind {
            OperandKind::Float(text) => Constant::Int(float(ty, text, &operand.span)?),
            OperandKind::Number { text, .. } if ty.float_kind().is_some() => match text {
                Some(text) => Constant::Int(float(ty, text, &operand.span)?),
                None => return fail("a float is needed here"),
            },
            OperandKind::Number { negative, magnitude, .. } => {
                Constant::Int(fit(ty, negative, magnitude, &operand.span)?)
            }
            OperandKind::Poison => Constant::Poison,
            _ => Constant::Unset,
        };
        Ok(self.function.constant(ty, constant))
    }

    fn check_annotation(&self, value: Value, written: Type, span: &Span) -> Resolved<()> {
        match self.function.ty(value) {
            ty if ty == written => Ok(()),
            ty => {
                Err(SourceError::new(span, format!("this has type {ty} elsewhere, not {written}")))
            }
        }
    }
}
