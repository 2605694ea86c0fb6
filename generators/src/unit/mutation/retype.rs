//! Changes a type throughout a function: a width, a kind of float, or the number of lanes.
//!
//! An instruction that works on any type takes the new one. Any other stays as it is, and values are converted on their way
//! to and from it. So a call of a library function does not keep the code round it from changing.

use std::cmp::Ordering;

use phizz_llvm::intrinsics::types_in;
use phizz_llvm::rules::lane_of;
use phizz_llvm::{
    Attribute, CastOp, FloatKind, Instruction, Name, Op, Operand, PartMut, Type, Value, Walk,
};
use rustc_hash::FxHashMap;

use super::editor::{Editor, Point, points};
use super::numbers::{is_numeric, lanes, length, mask, of_lanes, read, scalar, write};
use super::vocabulary::{Operation, is_float};
use crate::Feature;
use crate::constants::converted;

/// Narrow types come up most, since few inputs reach every case of them.
const WIDTHS: [u32; 7] = [8, 8, 16, 32, 64, 8, 1];
const ODD_WIDTHS: [u32; 10] = [4, 3, 2, 5, 4, 7, 9, 33, 65, 128];

/// These would be wrong, or invalid, on another type.
const TIED_TO_THE_TYPE: [&str; 5] = ["range", "zeroext", "signext", "returned", "tbaa"];

/// What becomes of the numeric types.
enum Change {
    Lane {
        from: Type,
        to: Type,
    },
    /// `None` stands for a scalar.
    Length {
        from: Option<u64>,
        to: Option<u64>,
    },
}

impl Change {
    fn applied(&self, ty: &Type) -> Type {
        match self {
            _ if let Type::Struct { fields, is_packed } = ty => {
                let fields = fields.iter().map(|field| self.applied(field)).collect();
                Type::Struct { fields, is_packed: *is_packed }
            }
            _ if !is_numeric(ty) => ty.clone(),
            Change::Lane { from, to } if lane_of(ty) == from => ty.with_lane(to.clone()),
            Change::Length { from, to } if length(ty) == *from => {
                to.iter().fold(lane_of(ty).clone(), |lane, &length| Type::vector(length, lane))
            }
            _ => ty.clone(),
        }
    }

    /// The indices of the operands that take the new type, if `op` does.
    fn followers(&self, op: &Op, may_retype: bool) -> Option<std::ops::Range<usize>> {
        let (keeps_lanes, all) = (matches!(self, Change::Lane { .. }), 0..op.operands().len());
        let is_of_numbers = op.operands().iter().all(|operand| is_numeric(&operand.ty));
        match op {
            Op::Binary(..) | Op::FNeg(_) | Op::FCmp(..) | Op::Freeze(_) | Op::Phi(..) => Some(all),
            Op::ICmp(..) | Op::Select(_) if is_of_numbers => Some(all),
            Op::ExtractValue(..) => Some(all),
            Op::Cast(CastOp::BitCast, from, to) => {
                (!keeps_lanes && is_of_numbers && length(&from.ty) == length(to)).then_some(all)
            }
            Op::Cast(_, _, to) if is_of_numbers && is_numeric(to) => Some(all),
            Op::Ret(_) if may_retype => Some(all),
            Op::Load { access, .. } if access.ordering.is_empty() => Some(0..0),
            Op::Store { access, .. } if access.ordering.is_empty() => Some(0..1),
            Op::Alloca { .. } | Op::GetElementPtr { .. } => Some(0..0),
            Op::Switch { .. } if keeps_lanes => Some(all),
            Op::ExtractElement(_) if keeps_lanes => Some(0..1),
            Op::InsertElement(_) | Op::ShuffleVector(_) if keeps_lanes => Some(0..2),
            Op::Call(_) => Operation::of(op)
                .filter(|operation| keeps_lanes || operation.is_by_lane())
                .map(|operation| 1..1 + operation.arity()),
            _ => None,
        }
    }
}

/// The number of type `to` that plays the part which `number` plays in a `from`.
fn counterpart(number: i128, from: phizz_ir::Type, to: phizz_ir::Type) -> i128 {
    if from.is_float() || from == to {
        return converted(from, number as u128, to);
    }
    let [old, new] = [from, to].map(|ty| (i128::from(ty.width()), (ty.mask() / 2) as i128));
    match number {
        -2..=2 => number,
        _ if number.abs_diff(old.1) <= 1 => number - old.1 + new.1,
        _ if number.abs_diff(!old.1) <= 1 => number - !old.1 + !new.1,
        _ if (old.0 - 1..=old.0).contains(&number) => number - old.0 + new.0,
        _ => number,
    }
}

/// The constant of type `to` that stands for `constant`.
fn recast(constant: &Operand, to: &Type) -> Option<Operand> {
    let is_vague = |constant: &Operand| matches!(constant.value, Value::Poison | Value::Undef);
    if is_vague(constant) {
        return Some(Operand::new(to.clone(), constant.value.clone()));
    }
    let lane = |old: Operand| match lane_of(to) {
        to if is_vague(&old) => recast(&old, to),
        to => write(to, counterpart(read(&old)?, scalar(&old.ty)?, scalar(to)?)),
    };
    Some(of_lanes(to, &lanes(constant)?.into_iter().map(lane).collect::<Option<Vec<Operand>>>()?))
}

/// The cast between two types of lane, if there is one.
fn cast_between(from: &Type, to: &Type, is_signed: bool) -> Option<CastOp> {
    use CastOp::*;
    let [old, new] = [scalar(lane_of(from))?, scalar(lane_of(to))?];
    let sided = |unsigned: CastOp, signed: CastOp| if is_signed { signed } else { unsigned };
    Some(match (old.is_float(), new.is_float(), old.width().cmp(&new.width())) {
        (false, true, _) => sided(UiToFp, SiToFp),
        (true, false, _) => sided(FpToUi, FpToSi),
        (_, _, Ordering::Equal) => BitCast,
        (false, _, Ordering::Less) => sided(ZExt, SExt),
        (false, _, Ordering::Greater) => Trunc,
        (true, _, Ordering::Less) => FpExt,
        (true, _, Ordering::Greater) => FpTrunc,
    })
}

impl Editor<'_, '_, '_> {
    /// Another width of integer, or another kind of float.
    pub(super) fn other_scalar(&mut self, ty: &Type) -> Option<Type> {
        let has = |feature: Feature| self.vocabulary.allowed.has(feature);
        let other = match (is_float(ty), self.dice.chance(40)) {
            (true, true) if has(Feature::OddFloats) => {
                Type::Float(self.dice.pick(&[FloatKind::Half, FloatKind::Half, FloatKind::BFloat]))
            }
            (true, _) => Type::Float(self.dice.pick(&[FloatKind::Float, FloatKind::Double])),
            (false, true) if has(Feature::OddWidths) => Type::Int(self.dice.pick(&ODD_WIDTHS)),
            (false, _) if has(Feature::NarrowInts) => Type::Int(self.dice.pick(&WIDTHS)),
            (false, _) => return None,
        };
        Some(other).filter(|other| other != ty)
    }

    /// Adds what it takes to make a `to` of `value`. Both must be numbers or vectors of them, unless they are the same.
    pub(super) fn convert(
        &mut self,
        mut value: Operand,
        to: &Type,
        point: &mut Point,
    ) -> Option<Operand> {
        if value.ty == *to {
            return Some(value);
        }
        (is_numeric(&value.ty) && is_numeric(to)).then_some(())?;
        let poison = |ty: &Type| Operand::new(ty.clone(), Value::Poison);
        let index = |lane: usize| write(&Type::Int(32), lane as i128);
        if let (None, Some(wanted)) = (length(&value.ty), length(to)) {
            let vector = poison(&Type::vector(wanted, value.ty.clone()));
            let first = self.emit(point, Op::InsertElement([vector.clone(), value, index(0)?]))?;
            let splat = Op::ShuffleVector([first, vector, mask((0..wanted).map(|_| Some(0)))]);
            value = self.emit(point, splat)?;
        } else if let Some(own) = length(&value.ty).filter(|&own| Some(own) != length(to)) {
            let op = match length(to) {
                Some(wanted) => {
                    let (second, lanes) = (poison(&value.ty), (0..wanted).map(|it| Some(it % own)));
                    Op::ShuffleVector([value, second, mask(lanes)])
                }
                None => Op::ExtractElement([value, index(self.dice.below(own as usize))?]),
            };
            value = self.emit(point, op)?;
        }
        if value.ty == *to {
            return Some(value);
        }
        let cast = cast_between(&value.ty, to, self.dice.chance(50))?;
        self.emit(point, Op::Cast(cast, value, to.clone()))
    }

    fn retype(&mut self, change: &Change) -> Option<()> {
        let may_retype = self.may_retype;
        if may_retype {
            let function = &mut self.function;
            let parameters =
                function.parameters.iter_mut().map(|it| (&mut it.ty, &mut it.attributes));
            for (ty, attributes) in
                parameters.chain([(&mut function.result, &mut function.leading)])
            {
                untie(attributes);
                *ty = change.applied(ty);
            }
        }
        for instruction in self.function.instructions_mut() {
            if let Some(followers) = change.followers(&instruction.op, may_retype) {
                follow(change, instruction, followers)?;
            }
        }
        self.mend_mismatches()
    }

    /// Converts each value that has a use of another type than its own.
    fn mend_mismatches(&mut self) -> Option<()> {
        let parameters = self.function.parameters.iter().map(|it| (it.name.clone(), it.ty.clone()));
        let results = self.function.instructions().filter_map(|instruction| {
            Some((instruction.result.clone()?, self.module.result_type(&instruction.op)?))
        });
        let types: FxHashMap<Name, Type> = parameters.chain(results).collect();
        let own_type = |operand: &Operand| match &operand.value {
            Value::Local(name) => types.get(name).filter(|&ty| *ty != operand.ty),
            _ => None,
        };
        while let Some(&first) = self.uses(|_, _, operand| own_type(operand).is_some()).first() {
            let wanted = self.operand(first);
            let defines = |(_, own): &(Point, &Instruction)| matches!(&wanted.value, Value::Local(name) if own.result.as_ref() == Some(name));
            let mut point = match points(&self.function).find(defines) {
                Some((_, instruction)) if instruction.op.is_terminator() => return None,
                Some((point, _)) => self.after(point),
                None => Point { block: 0, index: 0 },
            };
            let value = Operand::new(own_type(&wanted)?.clone(), wanted.value.clone());
            let converted = self.convert(value, &wanted.ty, &mut point)?;
            self.function.walk_mut(&mut |part| match part {
                PartMut::Operand(operand) if *operand == wanted => *operand = converted.clone(),
                _ => {}
            });
        }
        Some(())
    }

    /// The type of some number that the function computes with.
    fn numeric_type(&mut self) -> Option<Type> {
        let types = types_in(&self.function).into_iter();
        self.dice.among(types.filter(|ty| is_numeric(ty) && *lane_of(ty) != Type::BOOL)).cloned()
    }
}

fn untie(attributes: &mut Vec<Attribute>) {
    attributes.retain(|attribute| !TIED_TO_THE_TYPE.contains(&attribute.keyword()));
}

/// Gives `instruction` the new type, and so too its operands with the indices in `followers`.
fn follow(
    change: &Change,
    instruction: &mut Instruction,
    followers: std::ops::Range<usize>,
) -> Option<()> {
    let old = instruction.op.clone();
    for operand in instruction.op.operands_mut().drain(followers) {
        let ty = change.applied(&operand.ty);
        match operand.value {
            Value::Local(_) => operand.ty = ty,
            _ if ty != operand.ty => *operand = recast(operand, &ty)?,
            _ => {}
        }
    }
    match &mut instruction.op {
        Op::Cast(cast, from, to) => {
            *to = change.applied(to);
            let is_signed = matches!(cast, CastOp::SExt | CastOp::SiToFp | CastOp::FpToSi);
            let fitting = cast_between(&from.ty, to, is_signed)?;
            if *cast != CastOp::BitCast && std::mem::replace(cast, fitting) != fitting {
                instruction.flags.clear();
            }
        }
        Op::Phi(ty, _) | Op::Load { ty, .. } | Op::Alloca { ty, .. } => *ty = change.applied(ty),
        Op::GetElementPtr { ty, indices, .. } if indices.len() == 1 => *ty = change.applied(ty),
        Op::Switch { cases, .. } => {
            let is_first = |index: usize| cases[..index].iter().all(|it| it.0 != cases[index].0);
            (0..cases.len()).all(is_first).then_some(())?;
        }
        Op::Call(call) => {
            call.ty = change.applied(call.result_type());
            // A three-way comparison needs two bits.
            let gives_a_bit =
                *lane_of(&call.ty) == Type::BOOL && call.callee.to_string().contains("cmp");
            (!gives_a_bit).then_some(())?;
        }
        _ => {}
    }
    if instruction.op != old {
        instruction.walk_mut(&mut |part| match part {
            PartMut::Attributes(list) => untie(list),
            PartMut::Attachments(list) => list.retain(|it| !TIED_TO_THE_TYPE.contains(&&*it.kind)),
            _ => {}
        });
    }
    Some(())
}

pub(super) fn change_width(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let from = lane_of(&editor.numeric_type()?).clone();
    let to = editor.other_scalar(&from)?;
    editor.retype(&Change::Lane { from, to })
}

/// Makes vectors of the scalars, or the reverse, or gives vectors another length.
pub(super) fn change_length(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let from = length(&editor.numeric_type()?);
    let to = editor.dice.pick(&[Some(2), Some(2), Some(2), Some(4), Some(3), Some(1), None]);
    (from != to).then_some(())?;
    editor.retype(&Change::Length { from, to })
}
