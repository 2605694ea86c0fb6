//! Reads the body of a function: its blocks, local names, Φs and terminators.
//!
//! phizz IR has no aggregate values, so an aggregate is held as a list of its scalars. For example, a Φ
//! of `{ i32, i1 }` becomes two Φs.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{
    Block, Builder, Constant, FiniteLoops, Foreign, FuncId, Function, Inst, Module, Omission, Op,
    Type, Value, first_non_ssa_use,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::constants::Const;
use super::tokens::{Cursor, Kind, Token};
use super::types::{Parts, Ty};
use super::{Header, Scope};
use crate::legalize::substitute;
use crate::{Parsed, tallied};

pub(super) type Values = SmallVec<[Value; 2]>;

/// A local name. LLVM numbers the values and blocks that have none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name<'a> {
    Number(u32),
    Text(&'a str),
}

/// A value or a block, which can be mentioned before it is defined.
struct Mention<'a, T> {
    it: T,
    /// The position of its first use, for as long as it has no definition.
    awaited: Option<Cursor<'a>>,
}

/// The Φs for the scalars of one LLVM Φ, and its inputs.
struct Phi<'a> {
    insts: Vec<Inst>,
    inputs: Vec<(Block, Values)>,
    at: Cursor<'a>,
}

pub(super) struct Body<'a, 's> {
    pub(super) scope: &'s Scope<'a>,
    pub(super) module: &'s mut Module,
    pub(super) header: &'s Header<'a>,
    pub(super) code: Builder,
    pub(super) at: Cursor<'a>,
    values: FxHashMap<Name<'a>, Mention<'a, Values>>,
    blocks: FxHashMap<Name<'a>, Mention<'a, Block>>,
    /// Maps the placeholder of each value that was used before its definition to the real value.
    forwarded: SecondaryMap<Value, Option<Value>>,
    phis: Vec<Phi<'a>>,
    next_number: u32,
    /// The status of an `exit` that has just been read. It may become a trap if `unreachable` follows.
    pub(super) exit: Option<Value>,
    /// Values that were computed for a call's results, and are removed if nothing reads them.
    pub(super) by_products: Vec<Value>,
    /// Results of C library calls that are not modelled exactly, each with the position of its call.
    pub(super) guesses: Vec<(Value, Cursor<'a>)>,
    /// The slots that are dead until a `lifetime.start`.
    pub(super) dormant: Vec<Value>,
    /// The latches of loops that are marked `llvm.loop.mustprogress`.
    finite_latches: EntitySet<Block>,
}

pub(super) fn read<'a>(
    scope: &Scope<'a>,
    module: &mut Module,
    id: FuncId,
    header: &Header<'a>,
    opcodes: &mut u64,
) -> Parsed<Function> {
    let mut body = Body {
        code: Builder::new(module.functions[id].clone()),
        scope,
        module,
        header,
        at: header.body,
        values: FxHashMap::default(),
        blocks: FxHashMap::default(),
        forwarded: SecondaryMap::new(),
        phis: Vec::new(),
        next_number: 0,
        exit: None,
        by_products: Vec::new(),
        guesses: Vec::new(),
        dormant: Vec::new(),
        finite_latches: EntitySet::new(),
    };
    body.parameters()?;
    let mut layout = Vec::new();
    while layout.is_empty() || !body.at.eat("}") {
        body.block(layout.is_empty(), opcodes)?;
        layout.push(body.code.block);
        while body.at.eat("uselistorder") {
            body.at.skip_line()?;
        }
    }
    body.check_mentions()?;
    body.connect_phis()?;
    body.start_dormant();

    let mut function = body.code.function;
    function.permute_layout(|blocks| blocks.copy_from_slice(&layout[1..]));
    substitute(&mut function, &body.forwarded);
    remove_unread(&mut function, &body.by_products);
    if scope.is_exact() {
        function.notes.conduct.finite_loops = finite_loops(&function, &body.finite_latches);
        let is_read = |value: Value| {
            function.definition(value).and_then(|inst| function.block_of(inst)).is_some()
        };
        if let Some(&(_, at)) = body.guesses.iter().find(|&&(value, _)| is_read(value)) {
            scope.leave_out(
                at,
                Omission::Meaning,
                format_args!("the result of `@{}`", at.peek().text),
            );
        }
    }
    match first_non_ssa_use(&function) {
        Some((_, value)) => Err(header.body.error(format!(
            "in @{}, `%{}` does not dominate all of its uses",
            function.name,
            function.label(value).unwrap_or("?")
        ))),
        None => Ok(function),
    }
}

fn finite_loops(function: &Function, latches: &EntitySet<Block>) -> FiniteLoops {
    let (cfg, mut positions) = (function.cfg(), SecondaryMap::<Block, usize>::new());
    cfg.blocks().iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    let is_other = |edge| {
        !latches.contains(cfg.source(edge))
            || positions[cfg.target(edge)] > positions[cfg.source(edge)]
    };
    match () {
        _ if latches.is_empty() => FiniteLoops::None,
        _ if cfg.has_cycle(is_other) => FiniteLoops::Some,
        _ => FiniteLoops::All,
    }
}

fn remove_unread(function: &mut Function, values: &[Value]) {
    if values.is_empty() {
        return;
    }
    let (mut read, mut unread) = (EntitySet::new(), EntitySet::new());
    read.extend(function.insts().flat_map(|inst| function.operands(inst)).copied());
    unread.extend(
        values
            .iter()
            .filter(|&&value| !read.contains(value))
            .filter_map(|&value| function.definition(value)),
    );
    function.remove_insts(|inst| unread.contains(inst));
}

impl<'a> Body<'a, '_> {
    fn parameters(&mut self) -> Parsed<()> {
        let mut params = self.code.function.params().to_vec().into_iter();
        for (ty, attributes, name) in &self.header.params {
            let mut values: Values = params.by_ref().take(ty.scalar_count as usize).collect();
            self.label(&values, *name);
            values = self.enforce(attributes, values);
            if let (Some(ty), &[original]) = (&attributes.by_value, &values[..]) {
                values = smallvec![self.copy_argument(ty, original)?];
            }
            self.define(*name, values, self.at)?;
        }
        Ok(())
    }

    fn block(&mut self, is_entry: bool, opcodes: &mut u64) -> Parsed<()> {
        let (start, label) =
            (self.at, (self.at.peek().kind == Kind::Label).then(|| self.at.next()));
        let (name, function) = (self.name_of(label), &mut self.code.function);
        let mention = self.blocks.entry(name).or_insert_with(|| Mention {
            it: if is_entry { function.cfg().entry() } else { function.add_block() },
            awaited: Some(start),
        });
        mention
            .awaited
            .take()
            .ok_or_else(|| start.error("there already is a block with this name"))?;
        self.code.block = mention.it;
        if let Some(label) = label {
            function.name_block(mention.it, label.text);
        }

        let (mut may_have_phis, mut has_ended) = (true, false);
        while !has_ended {
            let start = self.at;
            if start.peek().kind == Kind::Other && start.peek().text.starts_with("dbg_") {
                self.at.next();
                self.at.skip()?;
                continue;
            }
            let name = (start.peek().kind == Kind::Local).then(|| self.at.next());
            if name.is_some() {
                self.at.expect("=")?;
            }
            if self.at.keyword() == "phi" && !may_have_phis {
                return Err(self.at.error("a `phi` has to come before the rest of its block"));
            }
            may_have_phis &= self.at.keyword() == "phi";
            *opcodes = tallied(*opcodes, self.at.keyword());
            has_ended = self.terminator()?;
            let (values, mut attributes) =
                if has_ended { Default::default() } else { self.instruction()? };
            self.scope.trailers(&mut self.at, &mut attributes)?;
            self.finite_latches.extend(attributes.is_finite_loop.then_some(self.code.block));
            if name.is_some() || !values.is_empty() {
                self.label(&values, name);
                let values = self.enforce(&attributes, values);
                self.define(name, values, start)?;
            }
        }
        Ok(())
    }

    pub(super) fn never_gets_here(&mut self) {
        if self.scope.is_exact() {
            let no = self.code.int(Type::I1, 0);
            self.require(no, true);
        }
    }

    fn start_dormant(&mut self) {
        self.dormant.sort_unstable();
        self.dormant.dedup();
        let (function, count) = (&mut self.code.function, self.dormant.len());
        let entry = function.cfg().entry();
        for &slot in &self.dormant {
            function.append(entry, Op::Foreign(Foreign::LifetimeEnd), &[slot], &[]);
        }
        function.permute_body(entry, |body| body.rotate_right(count));
    }

    /// The name that a definition states, or else the next number.
    fn name_of(&mut self, token: Option<Token<'a>>) -> Name<'a> {
        let name = token.map_or(Name::Number(self.next_number), Name::of);
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }

    fn label(&mut self, values: &[Value], name: Option<Token<'a>>) {
        let (function, Some(name)) = (&mut self.code.function, name) else { return };
        for &value in values {
            if !function.is_constant(value) && function.label(value).is_none() {
                function.name_value(value, name.text);
            }
        }
    }

    fn define(&mut self, token: Option<Token<'a>>, values: Values, at: Cursor<'a>) -> Parsed<()> {
        self.label(&values, token);
        let name = self.name_of(token);
        match self.values.insert(name, Mention { it: values.clone(), awaited: None }) {
            None => Ok(()),
            Some(Mention { awaited: None, .. }) => {
                Err(at.error("there already is a value with this name"))
            }
            Some(Mention { it: stand_ins, awaited: Some(first_use) }) => {
                self.check_types(
                    &values,
                    stand_ins.iter().map(|&value| self.code.ty(value)),
                    first_use,
                )?;
                for (stand_in, value) in stand_ins.into_iter().zip(values) {
                    self.forwarded[stand_in] = Some(value);
                }
                Ok(())
            }
        }
    }

    pub(super) fn check_types(
        &self,
        values: &[Value],
        types: impl IntoIterator<Item = Type>,
        at: Cursor<'a>,
    ) -> Parsed<()> {
        if values.iter().map(|&value| self.code.ty(value)).eq(types) {
            return Ok(());
        }
        Err(at.error(format!("`{}` does not have the type that is needed here", at.peek().text)))
    }

    pub(super) fn operand(&mut self, ty: &Ty) -> Parsed<Values> {
        let start = self.at;
        if start.peek().kind != Kind::Local {
            let (constant, mut values) = (self.scope.constant(ty, &mut self.at)?, Values::new());
            self.materialize(&constant, ty, &mut values);
            return Ok(values);
        }
        let function = &mut self.code.function;
        let mention = self.values.entry(Name::of(self.at.next())).or_insert_with(|| Mention {
            it: ty.scalar_types().into_iter().map(|ty| function.add_value(ty)).collect(),
            awaited: Some(start),
        });
        let values = mention.it.clone();
        match ty.parts {
            Parts::Scalar(ty) => self.check_types(&values, [ty], start),
            _ => self.check_types(&values, ty.scalar_types(), start),
        }
        .map(|()| values)
    }

    pub(super) fn typed_operand(&mut self) -> Parsed<(Ty, Values)> {
        let ty = self.scope.types.read_value_type(&mut self.at)?;
        self.operand(&ty).map(|values| (ty, values))
    }

    /// Reads an integer or pointer type, followed by `COUNT` operands of that type.
    pub(super) fn scalars<const COUNT: usize>(&mut self) -> Parsed<[Value; COUNT]> {
        let (start, (ty, mut values)) = (self.at, self.typed_operand()?);
        ty.as_scalar(start)?;
        while values.len() < COUNT {
            self.at.expect(",")?;
            values.extend(self.operand(&ty)?);
        }
        Ok(std::array::from_fn(|index| values[index]))
    }

    fn materialize(&mut self, constant: &Const, ty: &Ty, values: &mut Values) {
        let plain = match *constant {
            Const::Int(bits) => Constant::Int(bits),
            Const::Undef => Constant::Unset,
            Const::Poison => Constant::Poison,
            Const::Aggregate(ref members) => {
                return members
                    .iter()
                    .zip(ty.members())
                    .for_each(|(member, (_, ty))| self.materialize(member, ty, values));
            }
            Const::Address(symbol, offset) => {
                // Compute the address in the entry block, so that even a Φ can use it.
                let entry = self.code.function.cfg().entry();
                let (block, start) =
                    (std::mem::replace(&mut self.code.block, entry), self.code.address_of(symbol));
                let address =
                    if offset == 0 { start } else { self.code.offset(start, offset.into()) };
                values.push(self.code.resize(address, ty.scalar_types()[0], false));
                self.code.block = block;
                return;
            }
        };
        match ty.parts {
            Parts::Scalar(ty) => values.push(self.code.function.constant(ty, plain)),
            _ => values.extend(
                ty.scalar_types().into_iter().map(|ty| self.code.function.constant(ty, plain)),
            ),
        }
    }

    pub(super) fn block_name(&mut self) -> Parsed<Block> {
        let start = self.at;
        self.at.take(Kind::Local, "a block")?;
        let mention = self.blocks.entry(Name::of(start.peek()));
        Ok(mention
            .or_insert_with(|| Mention { it: self.code.function.add_block(), awaited: Some(start) })
            .it)
    }

    pub(super) fn phi(&mut self) -> Parsed<Values> {
        let (at, ty) = (self.at, self.scope.types.read_value_type(&mut self.at)?);
        let mut inputs = Vec::new();
        while (inputs.is_empty() || self.at.eat_comma()) && self.at.eat("[") {
            let values = self.operand(&ty)?;
            self.at.expect(",")?;
            inputs.push((self.block_name()?, values));
            self.at.expect("]")?;
        }
        let function = &mut self.code.function;
        let results: Values =
            ty.scalar_types().into_iter().map(|ty| function.add_value(ty)).collect();
        let insts =
            results.iter().map(|&result| function.add_phi(self.code.block, result)).collect();
        self.phis.push(Phi { insts, inputs, at });
        Ok(results)
    }

    fn check_mentions(&self) -> Parsed<()> {
        let awaited = self
            .values
            .values()
            .map(|value| value.awaited)
            .chain(self.blocks.values().map(|block| block.awaited));
        let first = awaited.flatten().min_by_key(|at| at.span().start);
        first.map_or(Ok(()), |at| Err(at.error(format!("nothing defines `%{}`", at.peek().text))))
    }

    fn connect_phis(&mut self) -> Parsed<()> {
        let function = &mut self.code.function;
        for Phi { insts, inputs, at } in &mut self.phis {
            let Some(block) = insts.first().and_then(|&phi| function.block_of(phi)) else {
                continue;
            };
            let mut edges = function.cfg().in_edges(block).to_vec();
            edges.sort_by_key(|&edge| function.cfg().source(edge));
            inputs.sort_by_key(|&(source, _)| source);
            if !edges
                .iter()
                .map(|&edge| function.cfg().source(edge))
                .eq(inputs.iter().map(|&(source, _)| source))
            {
                return Err(at.error("a `phi` needs one entry for each edge into its block"));
            }
            let is_fixed = |values: &Values| {
                values
                    .iter()
                    .all(|&value| function.is_constant(value) || function.label(value).is_some())
            };
            if inputs.windows(2).any(|pair| {
                pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1 && is_fixed(&pair[0].1)
            }) {
                return Err(at.error("a `phi` has different entries for the same block"));
            }
            for (&edge, (_, values)) in edges.iter().zip(inputs) {
                for (&phi, &value) in insts.iter().zip(values.iter()) {
                    function.set_phi_input(phi, edge, value);
                }
            }
        }
        Ok(())
    }

    /// Reads the next instruction if it is a terminator, and returns whether it was.
    fn terminator(&mut self) -> Parsed<bool> {
        let (start, opcode) = (self.at, self.at.keyword());
        let trap = self.settle_exit(opcode == "unreachable");
        if !matches!(opcode, "ret" | "br" | "switch" | "unreachable") {
            return Ok(false);
        }
        self.at.next();
        let (mut operands, mut targets) = (Vec::new(), Vec::new());
        let mut target = |body: &mut Self, comma: bool| {
            if comma {
                body.at.expect(",")?;
            }
            body.at
                .expect("label")
                .and_then(|()| body.block_name())
                .map(|block| targets.push(block))
        };
        let op = match opcode {
            "unreachable" => trap.map_or(Op::Unreachable, Op::Trap),
            "ret" => {
                let values =
                    if self.at.eat("void") { Values::new() } else { self.typed_operand()?.1 };
                self.check_types(&values, self.header.result.scalar_types(), start)?;
                let attributes = &self.header.attributes;
                operands.extend(self.enforce(attributes, values));
                // The attribute is checked before the return, so a pointer to a slot would wrongly pass.
                if attributes.dereferenceable > 0 && self.code.function.slots().len() > 0 {
                    self.scope.leave_out(start, Omission::Promise, "a `dereferenceable` result");
                }
                if attributes.noreturn {
                    self.never_gets_here();
                }
                Op::Return
            }
            "br" if self.at.keyword() == "label" => target(self, false).map(|()| Op::Jump)?,
            "br" => {
                operands.extend(self.scalars::<1>()?);
                target(self, true).and_then(|()| target(self, true)).map(|()| Op::Branch)?
            }
            _ => {
                operands.extend(self.scalars::<1>()?);
                target(self, true).and_then(|()| self.at.expect("["))?;
                while !self.at.eat("]") {
                    operands.extend(self.scalars::<1>()?);
                    target(self, true)?;
                }
                Op::Switch
            }
        };
        self.code.terminate(op, &operands, &targets);
        Ok(true)
    }
}

impl<'a> Name<'a> {
    fn of(token: Token<'a>) -> Name<'a> {
        token.text.parse().map_or(Name::Text(token.text), Name::Number)
    }
}
