//! Keeps the arrays of a kernel, and makes pointers into them.

use arbitrary::Unstructured;
use cranelift_entity::PrimaryMap;
use phizz_ir::{Binary, Cond, Datum, Flags, Global, GlobalId, Linkage, Op, Symbol, Type, Value};

use super::Writer;
use crate::dice::Dice;
use crate::{Feature, constants};

/// The most elements by which the second parameter shifts a pointer.
const MAX_SHIFT: usize = 7;

struct Array {
    element: Type,
    length: usize,
    /// Whether it holds only small whole numbers, and is never written.
    is_tame: bool,
}

#[derive(Default)]
pub(super) struct Arrays(PrimaryMap<GlobalId, Array>);

/// A pointer to an element of either of two arrays, which may be the same.
#[derive(Clone, Copy)]
pub(super) struct Base {
    pub(super) pointer: Value,
    pub(super) element: Type,
    arrays: [GlobalId; 2],
    /// The greatest index that the pointer may have.
    shift: usize,
}

impl Arrays {
    /// Makes sure that the elements of `base` up to `index` exist.
    pub(super) fn reserve(&mut self, base: &Base, index: usize) {
        for array in base.arrays {
            self.0[array].length = self.0[array].length.max(base.shift + index + 1);
        }
    }

    pub(super) fn into_globals(self, dice: &mut Dice<'_, '_>) -> PrimaryMap<GlobalId, Global> {
        let global = |(id, array): (GlobalId, Array)| {
            // An array would use up the dice, so it has a stream of its own.
            let bytes = dice.spawn(24 * array.length);
            let data = array.contents(&mut Dice::new(&mut Unstructured::new(&bytes)));
            Global::new(format!("a{}", id.as_u32()), Linkage::Exported, data)
        };
        self.0.into_iter().map(global).collect()
    }
}

impl Array {
    fn contents(&self, dice: &mut Dice<'_, '_>) -> Vec<Datum> {
        let (ty, wild) =
            (self.element, if self.is_tame { 0 } else { dice.pick(&[3, 15, 50, 100]) });
        let element = |_| {
            let small = dice.range(0..=40) as i128 - 12;
            let bits = match ty.float_kind() {
                _ if dice.chance(wild) => constants::interesting(dice, ty) as u128,
                Some(kind) => kind.nearest(small as f64 * if self.is_tame { 1.0 } else { 0.3 }),
                None => small as u128,
            };
            Datum::Int(ty, bits & ty.mask())
        };
        (0..self.length.max(1)).map(element).collect()
    }
}

impl Writer<'_, '_, '_> {
    fn array(&mut self, element: Type, is_tame: bool, reuse: usize) -> GlobalId {
        let alike =
            self.arrays.0.iter().filter(|(_, it)| (it.element, it.is_tame) == (element, is_tame));
        let old = self.dice.among(Vec::from_iter(alike.map(|(id, _)| id)).into_iter());
        old.filter(|_| self.dice.chance(reuse))
            .unwrap_or_else(|| self.arrays.0.push(Array { element, length: 0, is_tame }))
    }

    fn start_of(&mut self, element: Type, array: GlobalId) -> Base {
        Base {
            pointer: self.code.address_of(Symbol::Global(array)),
            element,
            arrays: [array; 2],
            shift: 0,
        }
    }

    /// A pointer to small whole numbers, which must not be written.
    pub(super) fn tame_base(&mut self, element: Type) -> Base {
        let array = self.array(element, true, 50);
        self.start_of(element, array)
    }

    /// A pointer to an array. With [`Feature::Pointers`] the input may decide where it leads, so that only a
    /// test at run time can tell whether it overlaps another.
    pub(super) fn base(&mut self, element: Type) -> Base {
        let reuse = 12 * self.arrays.0.len();
        let array = self.array(element, false, reuse);
        let (mut base, steering) = (self.start_of(element, array), self.code.function.params()[1]);
        if self.features.has(Feature::Pointers) && self.dice.chance(20) {
            base.arrays[1] = self.array(element, false, 85);
            let bit = self.code.binary_with(Binary::And, steering, 8 << self.dice.below(3));
            let (is_first, other) =
                (self.code.compare_with(Cond::Eq, bit, 0), self.start_of(element, base.arrays[1]));
            base.pointer = self.code.select(is_first, base.pointer, other.pointer);
        }
        if self.features.has(Feature::Pointers) && self.dice.chance(20) {
            let shift = self.code.binary_with(Binary::And, steering, MAX_SHIFT as i128);
            base =
                Base { pointer: self.address(&base, shift, MAX_SHIFT), shift: MAX_SHIFT, ..base };
        }
        base
    }

    /// `flags` if the program makes promises, and now and then even so none.
    pub(super) fn promise(&mut self, flags: Flags) -> Flags {
        if self.features.has(Feature::Promises) && self.dice.chance(90) {
            flags
        } else {
            Flags::NONE
        }
    }

    /// The address of the element `index` of `base`. The index lies between 0 and `most`.
    pub(super) fn address(&mut self, base: &Base, index: Value, most: usize) -> Value {
        self.arrays.reserve(base, most);
        let size = i128::from(base.element.bytes());
        let offset = match self.code.function.as_int(index) {
            Some(0) => return base.pointer,
            Some(index) => self.code.int(Type::I64, index as i128 * size),
            None => {
                let operands = [
                    self.code.resize(index, Type::I64, self.dice.chance(50)),
                    self.code.int(Type::I64, size),
                ];
                let scale = Op::Binary(Binary::Mul).with(self.promise(Flags::NSW));
                if size == 1 { operands[0] } else { self.code.value(scale, Type::I64, &operands) }
            }
        };
        let step = Op::PtrAdd.with(self.promise(Flags::INBOUNDS));
        self.code.value(step, Type::Ptr, &[base.pointer, offset])
    }

    pub(super) fn address_at(&mut self, base: &Base, index: usize) -> Value {
        let constant = self.code.int(Type::I64, index as i128);
        self.address(base, constant, index)
    }
}
