//! Lowers the body of a function, an instruction at a time.
//!
//! phizz IR has no aggregate values, so an aggregate is held as a list of its scalars. For example, a Φ
//! of `{ i32, i1 }` becomes two Φs. A vector may be held as [a list of lanes](super::lanes) too.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{
    Block, Builder, Constant, Foreign, FuncId, Function, Module, Omission, Op, SourceError, Value,
    first_non_ssa_use,
};
use phizz_llvm::{self as llvm, Instruction, Name};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::attributes::Attributes;
use super::control::{Phi, finite_loops};
use super::flow::Inexact;
use super::library::Helpers;
use super::operands::Mention;
use super::site::Site;
use super::{Header, Scope, symbol_name};
use crate::legalize::substitute;
use crate::{Parsed, tallied};

pub(super) type Values = SmallVec<[Value; 2]>;

pub(super) struct Body<'a, 's> {
    pub(super) scope: &'s Scope<'a>,
    pub(super) module: &'s mut Module,
    pub(super) helpers: &'s mut Helpers,
    pub(super) header: &'s Header<'a>,
    pub(super) code: Builder,
    /// The instruction that is being lowered.
    pub(super) at: Site<'a>,
    pub(super) values: FxHashMap<&'a Name, Mention<'a>>,
    /// The constant expressions that the entry block computes.
    pub(super) expressions: FxHashMap<&'a llvm::Value, Values>,
    /// Maps the placeholder of each value that was used before its definition to the real value.
    pub(super) forwarded: SecondaryMap<Value, Option<Value>>,
    pub(super) blocks: FxHashMap<&'a Name, (Block, &'a llvm::Block)>,
    /// Maps each block that was added, on an edge or in the middle of a block, to the block that it continues.
    pub(super) origins: SecondaryMap<Block, Option<Block>>,
    pub(super) phis: Vec<Phi<'a>>,
    /// The status of an `exit` that has just been called. It may become a trap if `unreachable` follows.
    pub(super) exit: Option<Value>,
    /// Values that were computed for a call's results, and are removed if nothing reads them.
    pub(super) by_products: Vec<Value>,
    pub(super) inexact: Vec<Inexact<'a>>,
    /// The second result of each `landingpad`.
    pub(super) selectors: FxHashMap<Value, Site<'a>>,
    /// The slots that are dead until a `lifetime.start`.
    pub(super) dormant: Vec<Value>,
    /// The latches of loops that are marked `llvm.loop.mustprogress`.
    finite_latches: EntitySet<Block>,
}

pub(super) fn lower<'a>(
    scope: &Scope<'a>,
    module: &mut Module,
    helpers: &mut Helpers,
    id: FuncId,
    opcodes: &mut u64,
) -> Parsed<Function> {
    let (header, mut function) = (&scope.headers[&id], module.functions[id].clone());
    let placeholder = function.body(function.cfg().entry()).to_vec();
    function.remove_insts(|inst| placeholder.contains(&inst));
    let mut body = Body {
        code: Builder::new(function),
        scope,
        module,
        helpers,
        header,
        at: header.at,
        values: FxHashMap::default(),
        expressions: FxHashMap::default(),
        forwarded: SecondaryMap::new(),
        blocks: FxHashMap::default(),
        origins: SecondaryMap::new(),
        phis: Vec::new(),
        exit: None,
        by_products: Vec::new(),
        inexact: Vec::new(),
        selectors: FxHashMap::default(),
        dormant: Vec::new(),
        finite_latches: EntitySet::new(),
    };
    body.add_blocks()?;
    body.parameters()?;
    for block in &header.source.blocks {
        body.block(block)?;
    }
    let instructions = header.source.instructions();
    *opcodes = instructions.fold(0, |tally, instruction| tallied(tally, instruction.op.opcode()));
    body.finish()
}

impl<'a> Body<'a, '_> {
    fn add_blocks(&mut self) -> Parsed<()> {
        let function = &mut self.code.function;
        for (index, source) in self.header.source.blocks.iter().enumerate() {
            let block = if index == 0 { function.cfg().entry() } else { function.add_block() };
            if index > 0 || matches!(source.name, Name::Named(_)) {
                function.name_block(block, &symbol_name(&source.name));
            }
            if self.blocks.insert(&source.name, (block, source)).is_some() {
                let at = source
                    .instructions
                    .first()
                    .map_or(self.at, |first| self.scope.site(first.place));
                return Err(at.error(format!("there already is a block `%{}`", source.name)));
            }
        }
        Ok(())
    }

    fn parameters(&mut self) -> Parsed<()> {
        let mut params = self.code.function.params().to_vec().into_iter();
        for ((ty, attributes), source) in
            self.header.params.iter().zip(&self.header.source.parameters)
        {
            let mut values: Values = params.by_ref().take(ty.scalar_count as usize).collect();
            self.label(&values, &source.name);
            values = self.enforce(&attributes.claims, values);
            if let &[original] = &values[..] {
                values = smallvec![self.pass_by_value(attributes, original)?];
            } else if ty.is_wide() {
                values = self.spread_poison(values);
            }
            self.define(&source.name, values)?;
        }
        Ok(())
    }

    fn block(&mut self, source: &'a llvm::Block) -> Parsed<()> {
        let (block, mut may_have_phis) = (self.blocks[&source.name].0, true);
        self.code.block = block;
        for instruction in &source.instructions {
            self.at = self.scope.site(instruction.place);
            let is_phi = matches!(instruction.op, llvm::Op::Phi(..));
            if is_phi && !may_have_phis {
                return Err(self
                    .at
                    .on("phi")
                    .error("a `phi` has to come before the rest of its block"));
            }
            may_have_phis = is_phi;
            let values = match self.instruction(instruction) {
                Err(why) if why.is_unsupported && self.scope.is_exact() => {
                    self.give_up(instruction, &why)?
                }
                lowered => lowered?,
            };
            if let Some(name) = &instruction.result {
                self.define(name, values)?;
            }
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Parsed<Values> {
        let Instruction { result, flags, op, attachments, .. } = instruction;
        let trap = self.settle_exit(matches!(op, llvm::Op::Unreachable));
        let mut found = Attributes::default();
        self.scope.add_attachments(attachments, &mut found, self.at)?;
        self.finite_latches.extend(found.is_finite_loop.then_some(self.code.block));
        let first = self.code.function.inst_capacity();
        let mut values = match op {
            llvm::Op::Invoke { call, normal, unwind } => {
                self.tag_call(first, &mut found);
                let scopes = std::mem::take(&mut found.scopes);
                return self
                    .invoke(call, [normal, unwind], found)
                    .inspect(|_| self.tag_scopes(first, scopes));
            }
            _ if op.is_terminator() => return self.terminator(op, trap).map(|()| Values::new()),
            llvm::Op::Call(call) => {
                let values = self.call(call, &mut found)?.values;
                if found.noreturn && self.exit.is_none() {
                    self.never_gets_here();
                }
                values
            }
            llvm::Op::Phi(ty, inputs) => {
                let (flags, values) = (self.modifiers(flags)?.flags, self.phi(ty, inputs)?);
                self.under_fast_math(flags, values, &[])
            }
            llvm::Op::LandingPad { ty, clauses, .. } if self.scope.is_exact() => {
                self.landing_pad(ty, clauses)?
            }
            llvm::Op::VaArg(list, ty) if self.scope.is_exact() => self.next_argument(list, ty)?,
            llvm::Op::Alloca { .. }
            | llvm::Op::Load { .. }
            | llvm::Op::Store { .. }
            | llvm::Op::Fence(_)
            | llvm::Op::CmpXchg(..)
            | llvm::Op::AtomicRmw(..) => {
                self.memory_operation(op, self.modifiers(flags)?, found.type_tag.take())?
            }
            _ => self.operation(op, flags)?,
        };
        self.tag_call(first, &mut found);
        self.tag_scopes(first, found.scopes);
        if values.len() > 2 && matches!(self.scope.source.result_type(op), Some(llvm::Type::Int(_)))
        {
            values = self.spread_poison(values);
        }
        result.iter().for_each(|name| self.label(&values, name));
        Ok(self.enforce(&found.claims, values))
    }

    /// Adds a block that continues the current one, as far as Φs are concerned.
    pub(super) fn continuation(&mut self) -> Block {
        let (block, current) = (self.code.function.add_block(), self.code.block);
        self.origins[block] = self.origins[current].or(Some(current));
        block
    }

    /// Replaces an unsupported instruction by one that stops any run, and returns stand-ins for its results.
    fn give_up(&mut self, instruction: &'a Instruction, why: &SourceError) -> Parsed<Values> {
        self.scope.leave_out(self.at, Omission::Instruction, why.as_unmodelled("").what);
        self.code.effect(Op::Foreign(Foreign::Unsupported), &[]);
        if instruction.op.is_terminator() {
            self.keep_edges(&instruction.op.successors())?;
        }
        let ty = self.scope.source.result_type(&instruction.op);
        let ty = ty.and_then(|ty| self.scope.types.of_value(&ty, self.at).ok());
        let types = ty.iter().flat_map(|ty| ty.scalar_types());
        Ok(types.map(|ty| self.code.function.constant(ty, Constant::Poison)).collect())
    }

    fn finish(mut self) -> Parsed<Function> {
        self.check_mentions()?;
        self.connect_phis()?;
        self.start_dormant();
        substitute(&mut self.code.function, &self.forwarded);
        remove_unread(&mut self.code.function, &self.by_products);
        if self.scope.is_exact() {
            self.note_selector_uses();
            self.settle_inexact_uses();
            let function = &mut self.code.function;
            function.notes.conduct.finite_loops = finite_loops(function, &self.finite_latches);
            let latches = self.finite_latches.iter().map(|block| function.terminator(block));
            function.notes.finite_latches = latches.collect();
        }
        let function = self.code.function;
        match first_non_ssa_use(&function) {
            Some((_, value)) => Err(self.header.at.error(format!(
                "in @{}, `%{}` does not dominate all of its uses",
                function.name,
                function.label(value).unwrap_or("?")
            ))),
            None => Ok(function),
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
