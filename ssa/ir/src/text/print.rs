//! Writes a module as text that [`parse`](super::parse) reads back.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::SecondaryMap;

use super::implied::Context;
use super::lexer::with_sigil;
use super::names::{literal, symbol_name};
use super::{Names, VERSION};
use crate::{Constant, Datum, Edge, Global, Inst, Linkage, Module, Op, Symbol, Type, Value};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "version {VERSION}")?;
        if !self.globals.is_empty() {
            writeln!(f)?;
        }
        for global in self.globals.values() {
            write_global(f, self, global)?;
        }
        for function in self.functions.values() {
            write!(f, "\n{}", Names::new(self, function))?;
        }
        Ok(())
    }
}

fn export(linkage: Linkage) -> &'static str {
    if linkage == Linkage::Exported { "export " } else { "" }
}

fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn write_global(f: &mut Formatter<'_>, module: &Module, global: &Global) -> fmt::Result {
    if let Some(class) = &global.class {
        let parent = class
            .parent
            .map(|parent| format!(" extends {}", symbol_name(module, Symbol::Global(parent))));
        let methods = commas(
            class.methods.iter().map(|&method| symbol_name(module, Symbol::Function(method))),
        );
        let equals = if methods.is_empty() { "" } else { " = " };
        return writeln!(
            f,
            "class {}{}{equals}{methods}",
            with_sigil(&global.name),
            parent.unwrap_or_default()
        );
    }
    let data = commas(global.data.iter().map(|&datum| match datum {
        Datum::Int(ty, bits) => format!("{ty} {}", literal(ty, bits)),
        Datum::Address(symbol, 0) => format!("ptr {}", symbol_name(module, symbol)),
        Datum::Address(symbol, offset) => {
            let sign = if offset < 0 { '-' } else { '+' };
            format!("ptr {} {sign} {}", symbol_name(module, symbol), offset.unsigned_abs())
        }
        Datum::Zero(size) => format!("zero {size}"),
        Datum::Unset(size) => format!("unset {size}"),
    }));
    let equals = if data.is_empty() { "" } else { " = " };
    writeln!(f, "{}global {}{equals}{data}", export(global.linkage), with_sigil(&global.name))
}

/// Writes the whole function.
impl Display for Names<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let function = self.function;
        writeln!(f, "{} {{", self.header())?;
        for (slot, size) in function.slots() {
            writeln!(f, "  slot ${} {size}", self.slot(slot))?;
        }
        for (&block, lines) in function.cfg().blocks().iter().zip(self.blocks_as_lines()) {
            writeln!(f, "{}:", self.block(block))?;
            lines.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        writeln!(f, "}}")
    }
}

impl Names<'_> {
    /// The function's linkage, name and signature.
    pub fn header(&self) -> String {
        let function = self.function;
        let params = commas(function.params().iter().map(|param| {
            let promise = if function.restricted.contains(param) { "restrict " } else { "" };
            format!("{}: {promise}{}", self.operand(*param), function.ty(*param))
        }));
        let pure = if function.is_pure { "pure " } else { "" };
        let results = commas(function.result_types().iter().map(Type::to_string));
        let arrow = if results.is_empty() { "" } else { " -> " };
        format!(
            "{}{pure}func {}({params}){arrow}{results}",
            export(function.linkage),
            with_sigil(&function.name)
        )
    }

    /// The instructions of each block, in layout order.
    pub fn blocks_as_lines(&self) -> Vec<Vec<String>> {
        let (function, cfg) = (self.function, self.function.cfg());
        // Φ inputs are printed in the order in which their edges appear in the text.
        let mut in_edges: SecondaryMap<_, Vec<Edge>> = SecondaryMap::new();
        for &edge in cfg.blocks().iter().flat_map(|&block| cfg.out_edges(block)) {
            in_edges[cfg.target(edge)].push(edge);
        }
        let lines = |&block| {
            let line = |inst| self.inst(inst, &in_edges[block], cfg.out_edges(block));
            function.block_insts(block).map(line).collect()
        };
        cfg.blocks().iter().map(lines).collect()
    }

    /// One instruction. A Φ's inputs are in the order of its block's edges.
    pub fn line(&self, inst: Inst) -> String {
        let cfg = self.function.cfg();
        let edges =
            self.function.block_of(inst).map(|block| (cfg.in_edges(block), cfg.out_edges(block)));
        let (in_edges, out_edges) = edges.unwrap_or_default();
        self.inst(inst, in_edges, out_edges)
    }

    fn inst(&self, inst: Inst, in_edges: &[Edge], out_edges: &[Edge]) -> String {
        let (function, cfg) = (self.function, self.function.cfg());
        let op = function.op(inst);
        let operands = self.operands(inst);
        let targets = out_edges.iter().map(|&edge| self.block(cfg.target(edge)).to_owned());
        let arguments = match (op, &operands[..]) {
            (Op::Phi, _) => commas(in_edges.iter().filter_map(|&edge| {
                let input = operands.get(cfg.position(edge))?;
                Some(format!("[{}: {input}]", self.block(cfg.source(edge))))
            })),
            (_, [callee, arguments @ ..]) if op.is_call() => {
                format!("{callee}({})", arguments.join(", "))
            }
            (Op::Switch, _) => commas(operands.iter().zip(targets).enumerate().map(
                |(index, (operand, target))| match index {
                    0 => format!("{operand}, {target}"),
                    _ => format!("[{operand}: {target}]"),
                },
            )),
            (Op::Jump | Op::Branch | Op::Try, _) => commas(operands.into_iter().chain(targets)),
            _ => operands.join(", "),
        };
        let results = self.typed(function.results(inst));
        let equals = if results.is_empty() { "" } else { " = " };
        format!("{results}{equals}{} {arguments}", function.operation(inst)).trim_end().to_owned()
    }

    fn typed(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&v| format!("{}: {}", self.operand(v), self.function.ty(v))))
    }

    /// Each operand, with a type before the literals that need one.
    fn operands(&self, inst: Inst) -> Vec<String> {
        let function = self.function;
        let (op, operands) = (function.op(inst), function.operands(inst));
        let shows_type = |&value: &Value| match function.as_constant(value) {
            Some(Constant::Int(0)) => function.ty(value) == Type::Ptr,
            Some(Constant::Int(_) | Constant::Unset | Constant::Poison) => false,
            _ => true,
        };
        let mut types: Vec<Option<Type>> =
            operands.iter().map(|value| shows_type(value).then(|| function.ty(*value))).collect();
        let callee = operands
            .first()
            .and_then(|&first| self.module.functions.get(function.as_function(first)?));
        let signature: Vec<Type> = match (op, callee) {
            (Op::Call | Op::CallPure, Some(callee)) => callee.param_types().collect(),
            (Op::Return, _) => function.result_types().to_vec(),
            _ => Vec::new(),
        };
        let result = function.results(inst).first().map(|&result| function.ty(result));
        let mut texts = Vec::with_capacity(operands.len());
        for (index, &operand) in operands.iter().enumerate() {
            let (ty, text) = (function.ty(operand), self.operand(operand));
            let context = Context { op, operands: &types, result, signature: &signature };
            if types[index].is_some() || context.type_of_operand(index) == Some(ty) {
                texts.push(text);
            } else {
                texts.push(format!("{ty} {text}"));
                types[index] = Some(ty);
            }
        }
        texts
    }
}
