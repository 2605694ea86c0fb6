//! Reads, draws and changes constants.

use phizz_llvm::rules::lane_of;
use phizz_llvm::{Brackets, Op, Operand, Part, Type, Value, Walk, read_float, spell_float};

use super::editor::Editor;
use crate::constants::{critical, related};

/// Longer vectors are left as they are.
const MOST_LANES: u64 = 64;

/// The same type in phizz IR, if `ty` is a scalar number that it has.
pub(super) fn scalar(ty: &Type) -> Option<phizz_ir::Type> {
    match *ty {
        Type::Int(width @ ..=128) => Some(phizz_ir::Type::Int(width as u8)),
        Type::Float(kind) => kind.format().map(phizz_ir::Type::Float),
        _ => None,
    }
}

/// How many lanes `ty` has, if it is a vector whose constants can be written out.
pub(super) fn length(ty: &Type) -> Option<u64> {
    match *ty {
        Type::Vector { length: length @ ..=MOST_LANES, is_scalable: false, .. } => Some(length),
        _ => None,
    }
}

/// Whether `ty` is a number, or a vector of numbers.
pub(super) fn is_numeric(ty: &Type) -> bool {
    scalar(if length(ty).is_some() { lane_of(ty) } else { ty }).is_some()
}

pub(super) fn is_scalar(ty: &Type) -> bool {
    is_numeric(ty) && lane_of(ty) == ty
}

/// An integer's signed value, or a float's bits.
pub(super) fn read(Operand { ty, value }: &Operand) -> Option<i128> {
    let ty = scalar(ty)?;
    match value {
        Value::Zero => Some(0),
        Value::Int(number) => Some(ty.to_number(*number as u128 & ty.mask())),
        Value::Number(text) => read_float(text, ty.float_kind()?).map(|bits| bits as i128),
        _ => None,
    }
}

/// The inverse of [`read`].
pub(super) fn write(ty: &Type, number: i128) -> Option<Operand> {
    let own = scalar(ty)?;
    let bits = number as u128 & own.mask();
    let value = match own.float_kind() {
        Some(kind) => Value::Number(spell_float(kind, bits).as_str().into()),
        None => Value::Int(own.to_number(bits)),
    };
    Some(Operand::new(ty.clone(), value))
}

/// The lanes of a constant. A scalar has one.
pub(super) fn lanes(constant: &Operand) -> Option<Vec<Operand>> {
    is_numeric(&constant.ty).then_some(())?;
    let repeated = |lane: Value| {
        let count = length(&constant.ty).unwrap_or(1) as usize;
        Some(vec![Operand::new(lane_of(&constant.ty).clone(), lane); count])
    };
    match &constant.value {
        Value::Aggregate(_, lanes) => Some(lanes.clone()),
        Value::Applied(_, splatted) => repeated(splatted.first()?.value.clone()),
        Value::Zero => repeated(write(lane_of(&constant.ty), 0)?.value),
        Value::Int(_) | Value::Number(_) | Value::Poison | Value::Undef => {
            repeated(constant.value.clone())
        }
        _ => None,
    }
}

/// The constant of type `ty` that has these `lanes`, which are repeated if there are too few.
pub(super) fn of_lanes(ty: &Type, lanes: &[Operand]) -> Operand {
    let Some(length) = length(ty) else { return lanes[0].clone() };
    let lanes = lanes.iter().cycle().take(length as usize).cloned().collect();
    Operand::new(ty.clone(), Value::Aggregate(Brackets::Vector, lanes))
}

/// A shuffle's mask. A lane of `None` is poison.
pub(super) fn mask(lanes: impl Iterator<Item = Option<u64>>) -> Operand {
    let lane = |lane: Option<u64>| {
        Operand::new(Type::Int(32), lane.map_or(Value::Poison, |lane| Value::Int(lane.into())))
    };
    let lanes = Vec::from_iter(lanes.map(lane));
    of_lanes(&Type::vector(lanes.len() as u64, Type::Int(32)), &lanes)
}

impl Editor<'_, '_, '_> {
    /// A new constant, which for a vector has the same number in every lane.
    pub(super) fn constant(&mut self, ty: &Type) -> Option<Operand> {
        is_numeric(ty).then_some(())?;
        Some(of_lanes(ty, &[self.number(lane_of(ty), None)?]))
    }

    /// A number that is special in itself, or is related to `old` or to another of the function's.
    fn number(&mut self, ty: &Type, old: Option<i128>) -> Option<Operand> {
        let (own, mut known) = (scalar(ty)?, Vec::new());
        self.function.walk(&mut |part| match part {
            Part::Operand(operand) if operand.ty == *ty => known.extend(read(operand)),
            _ => {}
        });
        let (dice, width) = (&mut *self.dice, i128::from(own.width()));
        let number = match (dice.below(10), old, dice.among(known.into_iter())) {
            (0, Some(old), _) if own.is_int() => old ^ 1 << dice.below(width as usize),
            (1, Some(old), _) if own.is_int() => dice.pick(&[old << 1, old >> 1]),
            (2, ..) if own.is_int() => dice.pick(&[width - 1, width, width / 2]),
            (3 | 4, Some(known), _) | (5, _, Some(known)) => related(dice, own, known),
            _ => critical(dice, own),
        };
        write(ty, number)
    }

    /// `old` with a new number in every lane or in one, or with one lane made poison.
    fn varied(&mut self, old: &Operand) -> Option<Operand> {
        let mut lanes = lanes(old)?;
        let lane = self.dice.below(lanes.len());
        let new = self.number(lane_of(&old.ty), read(&lanes[lane]))?;
        match self.dice.below(4) {
            0 if lanes.len() > 1 => lanes[lane].value = Value::Poison,
            1 => lanes[lane] = new,
            _ => lanes = vec![new],
        }
        Some(of_lanes(&old.ty, &lanes))
    }
}

pub(super) fn change_constant(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    if editor.dice.chance(10) && change_case(editor).is_some() {
        return Some(());
    }
    let chosen = editor.choose_use(|operand| lanes(operand).is_some())?;
    if editor.dice.chance(70) {
        return editor.replace(chosen, |editor, old, _| editor.varied(&old));
    }
    // A pattern often needs the same constant in several places.
    let old = editor.operand(chosen);
    let new = editor.varied(&old).filter(|new| *new != old)?;
    while let Some(next) = editor.choose_use(|operand| *operand == old) {
        editor.replace(next, |_, _, _| Some(new.clone()))?;
    }
    Some(())
}

fn change_case(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(|instruction| matches!(instruction.op, Op::Switch { .. }))?;
    let operands = Vec::from_iter(editor[point].op.operands().into_iter().cloned());
    let index = editor.dice.among(1..operands.len())?;
    let new = editor.varied(&operands[index])?;
    operands.iter().all(|case| read(case) != read(&new)).then_some(())?;
    *editor[point].op.operands_mut().swap_remove(index) = new;
    Some(())
}

/// Changes one lane of a shuffle's mask.
pub(super) fn change_mask(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(|instruction| matches!(instruction.op, Op::ShuffleVector(_)))?;
    let Op::ShuffleVector([vector, _, old]) = editor[point].op.clone() else { return None };
    let mut sources =
        Vec::from_iter(lanes(&old)?.iter().map(|lane| read(lane).map(|it| it as u64)));
    let (lane, source) =
        (editor.dice.below(sources.len()), editor.dice.below(2 * length(&vector.ty)? as usize));
    sources[lane] = editor.dice.chance(75).then_some(source as u64);
    *editor[point].op.operands_mut().pop()? = mask(sources.into_iter());
    Some(())
}
