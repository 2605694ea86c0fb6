//! Takes lanes out of vectors, and vectors out of the way of their lanes.

use std::collections::BTreeSet;
use std::ops::Range;

use phizz_case::CaseFile;
use phizz_ir::{FuncId, Function, Inst, Op, Type, Value, VectorOp};

use super::{Context, Edit, edit, edit_in_batch, edit_inst};

/// Ways to choose, from so many lanes, those that are kept.
const CHOICES: [fn(usize) -> Range<usize>; 6] = [
    |_| 0..1,
    |count| count - 1..count,
    |count| 0..count.div_ceil(2),
    |count| count / 2..count,
    |count| 0..(count - 1).max(1),
    |count| (count - 1).min(1)..count,
];

/// Which lanes are kept of the vectors of one length, or of every vector.
#[derive(Clone, Copy)]
struct Cut {
    length: Option<usize>,
    choice: fn(usize) -> Range<usize>,
}

impl Cut {
    fn applies_to(self, ty: Type) -> bool {
        ty.is_vector() && self.length.is_none_or(|length| length == ty.lane_count())
    }

    fn kept(self, ty: Type) -> Range<usize> {
        if self.applies_to(ty) { (self.choice)(ty.lane_count()) } else { 0..ty.lane_count() }
    }

    /// A vector that keeps one lane becomes a scalar.
    fn retype(self, ty: Type) -> Type {
        match self.kept(ty).len() {
            _ if !self.applies_to(ty) => ty,
            1 => ty.lane(),
            count => ty.lane().times(count).expect("it had more"),
        }
    }

    /// The new number of a lane of a `ty`, if it is kept.
    fn renumber(self, ty: Type, lane: usize) -> Option<usize> {
        self.kept(ty).position(|kept| kept == lane)
    }

    fn apply(self, file: &mut CaseFile) -> Option<()> {
        for (input, _) in &mut file.runs {
            let types = file.module.functions[input.callee(&file.module)?].param_types();
            let mut is_kept = types
                .flat_map(|ty| (0..ty.lane_count()).map(move |lane| self.kept(ty).contains(&lane)));
            input.arguments.retain(|_| is_kept.next() == Some(true));
        }
        for function in file.module.functions.values_mut() {
            let mut new = function.rebuilt(&|ty| self.retype(ty), &Some);
            for (before, inst) in function.insts().zip(new.insts().collect::<Vec<Inst>>()) {
                self.mend(function, before, &mut new, inst);
            }
            *function = new;
        }
        Some(())
    }

    /// Fits `inst`, which was `before` in `old`, to its new types.
    fn mend(self, old: &Function, before: Inst, new: &mut Function, inst: Inst) {
        let (&[first, ..], &[result]) = (old.operands(before), old.results(before)) else { return };
        let (from, to, operands) = (old.ty(first), old.ty(result), new.operands(inst).to_vec());
        let lane_at = |index: usize| old.as_int(old.operands(before)[index]).unwrap_or(0) as usize;
        let has_lanes = |ty: Type| self.retype(ty).is_vector();
        let copy = |value: Value| (Op::Copy.into(), vec![value]);
        let mut number = |lane: usize| new.int(Type::I32, lane as u128);
        let operation = old.operation(before);
        let (operation, operands) = match operation.op {
            Op::Vector(VectorOp::Splat) if !has_lanes(to) => copy(operands[0]),
            Op::Vector(VectorOp::Build) if !has_lanes(to) => copy(operands[self.kept(to).start]),
            Op::Vector(VectorOp::Build) => (operation, operands[self.kept(to)].to_vec()),
            Op::Vector(VectorOp::Extract) if !has_lanes(from) => copy(operands[0]),
            Op::Vector(VectorOp::Extract) => {
                (operation, vec![operands[0], number(self.renumber(from, lane_at(1)).unwrap_or(0))])
            }
            Op::Vector(VectorOp::Insert) => match self.renumber(to, lane_at(2)) {
                None => copy(operands[0]),
                Some(_) if !has_lanes(to) => copy(operands[1]),
                Some(lane) => (operation, vec![operands[0], operands[1], number(lane)]),
            },
            Op::Vector(VectorOp::Shuffle) => {
                let (count, left) = (from.lane_count(), self.kept(from).len());
                let picks = self.kept(to).map(|lane| lane_at(2 + lane)).map(|source| {
                    (source / count, self.renumber(from, source % count).unwrap_or(source % left))
                });
                let picks: Vec<(usize, usize)> = picks.collect();
                match (has_lanes(from), has_lanes(to), picks[0]) {
                    (false, false, (side, _)) => copy(operands[side]),
                    (false, true, _) => {
                        let lanes = picks.iter().map(|&(side, _)| operands[side]);
                        (Op::Vector(VectorOp::Build).into(), lanes.collect())
                    }
                    (true, false, (side, lane)) => {
                        (Op::Vector(VectorOp::Extract).into(), vec![operands[side], number(lane)])
                    }
                    (true, true, _) => {
                        let indices = picks.iter().map(|&(side, lane)| number(side * left + lane));
                        (operation, operands[..2].iter().copied().chain(indices).collect())
                    }
                }
            }
            Op::Reduce(reduction) if !new.ty(operands[operands.len() - 1]).is_vector() => {
                match operands[..] {
                    [only] => copy(only),
                    _ => (reduction.step().with(operation.flags), operands),
                }
            }
            _ => return,
        };
        new.rewrite(inst, operation, &operands, &[new.result(inst)]);
    }
}

/// Keeps only some lanes of every vector, or of those of one length.
pub(super) fn drop_lanes(context: &Context<'_>) -> Vec<Edit> {
    let mut lengths = BTreeSet::new();
    for (_, function, inst) in context.insts() {
        let values = [function.operands(inst), function.results(inst), function.params()];
        let types = values.into_iter().flatten().map(|&value| function.ty(value));
        lengths.extend(types.filter(|ty| ty.is_vector()).map(Type::lane_count));
    }
    let all = (lengths.len() > 1).then_some(None);
    let mut cuts = Vec::new();
    for length in all.into_iter().chain(lengths.into_iter().rev().map(Some)) {
        // For a short vector, several choices come to the same.
        let mut seen = BTreeSet::new();
        let is_new = |choice: &fn(usize) -> Range<usize>| {
            let kept = choice(length.unwrap_or(Type::MAX_LANES.into()));
            seen.insert((kept.start, kept.end))
        };
        cuts.extend(CHOICES.into_iter().filter(is_new).map(|choice| Cut { length, choice }));
    }
    cuts.into_iter().map(|cut| edit(move |file| cut.apply(file))).collect()
}

/// Makes an `extract` read from where its lane came from.
pub(super) fn forward_lanes(context: &Context<'_>) -> Vec<Edit> {
    let forward = |(id, function, inst): (FuncId, &Function, Inst)| {
        let (Op::Vector(VectorOp::Extract), &[vector, index]) =
            (function.op(inst), function.operands(inst))
        else {
            return None;
        };
        let (source, lane) = (function.definition(vector)?, function.as_int(index)? as usize);
        let operands = function.operands(source);
        let by_value = |value: Value| {
            edit_in_batch(id, inst, move |function, batch| batch.replace(function, inst, &[value]))
        };
        let by_lane = |vector: Value, lane: usize| {
            edit_inst(id, inst, move |function| {
                let operands = [vector, function.int(Type::I32, lane as u128)];
                function.rewrite(inst, function.op(inst), &operands, &[function.result(inst)]);
                Some(())
            })
        };
        Some(match function.op(source) {
            Op::Vector(VectorOp::Splat) => by_value(operands[0]),
            Op::Vector(VectorOp::Build) => by_value(operands[lane]),
            Op::Vector(VectorOp::Insert) if operands[2] == index => by_value(operands[1]),
            Op::Vector(VectorOp::Insert) => by_lane(operands[0], lane),
            Op::Vector(VectorOp::Shuffle) => {
                let picked = function.as_int(operands[2 + lane])? as usize;
                let count = function.ty(operands[0]).lane_count();
                by_lane(operands[picked / count], picked % count)
            }
            _ => return None,
        })
    };
    context.insts().filter_map(forward).collect()
}

/// Replaces a reduction by the first or the last of its lanes.
pub(super) fn drop_reductions(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function, inst) in context.insts() {
        let (Op::Reduce(_), &[.., vector]) = (function.op(inst), function.operands(inst)) else {
            continue;
        };
        edits.extend([0, function.ty(vector).lane_count() - 1].map(|lane| {
            edit_inst(id, inst, move |function| {
                let operands = [vector, function.int(Type::I32, lane as u128)];
                let (op, result) = (Op::Vector(VectorOp::Extract), function.result(inst));
                function.rewrite(inst, op, &operands, &[result]);
                Some(())
            })
        }));
    }
    edits
}
