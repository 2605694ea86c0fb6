//! `load-store`: removes loads whose value is already known, and stores that make no difference.
//!
//! Each access searches back along the chain of memory states for an earlier access to the same bytes.
//! It may skip only the effects that cannot change those bytes, which [alias analysis](Aliasing)
//! decides. A load also searches through memory Φs, including those of loops, and is then replaced by a
//! Φ of the values that it found. Dead stores are handled in [`dead_stores`].

mod dead_stores;

use dead_stores::{remove_dead_stores, sink_stores};
use phizz_ir::{Binary, Block, Conversion, Edge, Function, Inst, Op, Type, Value};

use crate::analysis::{Access, Alias, Aliasing, Analyses, Dominators};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::{Substitution, home, reinterpreted};

crate::rewrite_kinds! {
    KNOWN_CONTENTS "known contents";
    PART_OF_KNOWN_CONTENTS "part of known contents";
    CONTENTS_KNOWN_ON_EACH_PATH "contents known on each path";
    STORE_OF_WHAT_IS_THERE "store of what is there";
    DEAD_STORE "dead store";
    PARTLY_DEAD_STORE "partly dead store";
}

/// The most effects that one search looks at, summed over all its paths.
const PATIENCE: usize = 48;

/// What some bytes hold.
enum Contents {
    Value(Value),
    /// The bits of a value of another type that the block stored, starting at this byte offset.
    Part(Block, Value, u32),
    /// The contents depend on the edge by which the block was entered.
    Merged(Block, Vec<(Edge, Contents)>),
    /// Whatever the bytes held on entry to this block. The search has come around a loop that leaves
    /// them unchanged.
    AsAt(Block),
}

struct Search<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    aliasing: &'a Aliasing,
    access: Access,
    ty: Type,
    patience: usize,
    /// The blocks whose memory Φs the search is currently inside.
    merges: Vec<Block>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    if function.insts().any(|inst| Access::of(function, inst).is_some()) {
        let mut aliasing = FreshAliasing::default();
        let dominators = analyses.dominators(function.cfg());
        reuse_contents(function, &dominators, &mut aliasing);
        remove_dead_stores(function, &dominators, &mut aliasing);
        sink_stores(function, analyses, &mut aliasing);
    }
}

/// The alias analysis that the three steps share, until one of them changes the function.
#[derive(Default)]
struct FreshAliasing(Option<(u64, Aliasing)>);

impl FreshAliasing {
    fn of(&mut self, function: &Function, dominators: &Dominators) -> &Aliasing {
        self.0.take_if(|(revision, _)| *revision != function.revision());
        &self.0.get_or_insert_with(|| (function.revision(), Aliasing::of(function, dominators))).1
    }
}

fn reuse_contents(function: &mut Function, dominators: &Dominators, aliasing: &mut FreshAliasing) {
    let (aliasing, mut known) = (aliasing.of(function, dominators), Vec::new());
    for &inst in dominators.preorder().iter().flat_map(|&block| function.body(block)) {
        let Some((access, (state, _))) = Access::of(function, inst).zip(function.memory_step(inst))
        else {
            continue;
        };
        let (value, merges) = (accessed_value(function, inst), Vec::new());
        let mut search = Search {
            function,
            dominators,
            aliasing,
            access,
            ty: function.ty(value),
            patience: PATIENCE,
            merges,
        };
        let Some(contents) = search.contents(state) else { continue };
        let kind = match (function.op(inst), &contents) {
            (Op::Load, Contents::Value(_)) => KNOWN_CONTENTS,
            (Op::Load, Contents::Part(..)) => PART_OF_KNOWN_CONTENTS,
            (Op::Load, _) => CONTENTS_KNOWN_ON_EACH_PATH,
            // A value such as an `i1` is stored with padding bits. A load does not see them, so storing
            // it back may change them.
            (_, &Contents::Value(there))
                if there == value && function.ty(value).width().is_multiple_of(8) =>
            {
                STORE_OF_WHAT_IS_THERE
            }
            _ => continue,
        };
        known.extend(allow(kind).then_some((inst, contents)));
    }
    let mut substitution = Substitution::default();
    for (inst, contents) in known {
        let value = (function.op(inst) == Op::Load)
            .then(|| contents.build(function, function.result(inst), &mut Vec::new()));
        substitution.replace(function, inst, value.as_slice());
    }
    substitution.apply(function);
}

fn accessed_value(function: &Function, inst: Inst) -> Value {
    if function.op(inst) == Op::Load { function.result(inst) } else { function.operands(inst)[1] }
}

fn stores_a_load(function: &Function, store: Inst) -> bool {
    let source = function.definition(accessed_value(function, store));
    source.is_some_and(|source| function.op(source) == Op::Load)
}

impl Search<'_> {
    fn contents(&mut self, mut state: Value) -> Option<Contents> {
        let function = self.function;
        loop {
            self.patience = self.patience.checked_sub(1)?;
            let inst = function.definition(state)?;
            match (function.op(inst), Access::of(function, inst)) {
                (Op::Phi, _) => return self.merged(inst),
                (_, Some(_)) if let Some(found) = self.within(inst) => return Some(found),
                (Op::Store, Some(other))
                    if self.aliasing.alias(function, self.access, other) != Alias::No
                        && !(planted(Bug::StoredLoadIsHarmless)
                            && stores_a_load(function, inst)) =>
                {
                    return None;
                }
                (Op::Call | Op::CallIndirect, _)
                    if !self.aliasing.is_private(function, self.access.address)
                        && !planted(Bug::CallWritesNothing) =>
                {
                    return None;
                }
                _ => state = function.memory_step(inst)?.0,
            }
        }
    }

    /// The contents that the access `other` reveals, if it covers the bytes in question. Only a stored
    /// value is taken apart, because a wide load is poison as a whole if any one byte is.
    fn within(&self, other: Inst) -> Option<Contents> {
        let (function, value) = (self.function, accessed_value(self.function, other));
        let (whole, part) = (function.ty(value), self.ty);
        let offset = u32::try_from(
            self.aliasing.distance(function.operands(other)[0], self.access.address)?,
        )
        .ok()?;
        let is_bytes = |ty: Type| ty != Type::Ptr && ty.width().is_multiple_of(8);
        if offset == 0 && whole == part {
            return Some(Contents::Value(value));
        }
        let is_inside = is_bytes(whole)
            && is_bytes(part)
            && whole.bytes().checked_sub(part.bytes()).is_some_and(|room| offset <= room);
        (is_inside && function.op(other) == Op::Store).then_some(Contents::Part(
            function.block_of(other)?,
            value,
            offset,
        ))
    }

    /// Searches each input of a memory Φ. The address must be defined above the Φ, or it could mean
    /// different bytes on the other side.
    fn merged(&mut self, phi: Inst) -> Option<Contents> {
        let (function, block) = (self.function, self.function.block_of(phi)?);
        if self.merges.contains(&block) {
            return Some(Contents::AsAt(block));
        }
        let is_settled = |home: Block| home != block && self.dominators.dominates(home, block);
        home(function, self.aliasing.anchor(self.access.address))
            .is_none_or(is_settled)
            .then_some(())?;
        self.merges.push(block);
        let edges = self.dominators.live_edges(function.cfg(), block);
        let input = |edge: Edge| {
            if planted(Bug::LoopLeavesMemory) && self.dominators.is_back_edge(function.cfg(), edge)
            {
                return Some((edge, Contents::AsAt(block)));
            }
            Some((edge, self.contents(function.phi_input(phi, edge))?))
        };
        let inputs = edges.map(input).collect::<Option<_>>()?;
        self.merges.pop();
        Some(Contents::Merged(block, inputs))
    }
}

impl Contents {
    /// New values are named after `model`.
    fn build(
        self,
        function: &mut Function,
        model: Value,
        merges: &mut Vec<(Block, Value)>,
    ) -> Value {
        match self {
            Contents::Value(value) => value,
            Contents::Part(block, stored, offset) => {
                let mut value =
                    reinterpreted(function, block, stored, function.ty(stored).as_bits());
                if offset > 0 {
                    let (count, shifted) = (
                        function.int(function.ty(value), (8 * offset).into()),
                        function.add_value(function.ty(value)),
                    );
                    function.append(block, Op::Binary(Binary::Lshr), &[value, count], &[shifted]);
                    value = shifted;
                }
                let ty = function.ty(model);
                if ty.width() < function.ty(value).width() {
                    let part = if ty.is_int() {
                        function.add_version(model)
                    } else {
                        function.add_value(ty.as_bits())
                    };
                    function.append(block, Op::Convert(Conversion::Trunc), &[value], &[part]);
                    value = part;
                }
                reinterpreted(function, block, value, ty)
            }
            Contents::Merged(block, inputs) => {
                let result = function.add_version(model);
                let phi = function.add_phi(block, result);
                merges.push((block, result));
                for (edge, input) in inputs {
                    let input = input.build(function, model, merges);
                    function.set_phi_input(phi, edge, input);
                }
                merges.pop();
                result
            }
            Contents::AsAt(block) => {
                merges
                    .iter()
                    .find(|&&(merge, _)| merge == block)
                    .expect("it is inside that merge")
                    .1
            }
        }
    }
}
