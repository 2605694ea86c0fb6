//! Turns values and memory into a form that can be compared between two runs.

use phizz_ir::{Global, Linkage, Semantics, Type};

use super::{Byte, Kind, Memory, Object, combine, whole_pointers};
use crate::address_space;
use crate::unknown::Val;
use crate::{Bits, Contents, GlobalState, Observed, Pointer, Uncertainty};

/// When the world looks, which decides whether a slot is still there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Call,
    End,
}

impl Memory<'_> {
    pub(crate) fn observe(&self, ty: Type, value: &Val, moment: Moment) -> Observed {
        match ty {
            Type::Ptr => Observed::Pointer(self.observe_pointer(value, moment)),
            _ => Observed::Int(
                ty,
                Bits { value: value.bits, unknown: value.unknown, uncertainty: value.uncertainty },
            ),
        }
    }

    fn observe_pointer(&self, value: &Val, moment: Moment) -> Pointer {
        let (address, (object, offset)) = (value.bits as u64, self.split(value.bits as u64));
        match self.kind(object) {
            _ if !value.is_known() => Pointer::Unknown(value.uncertainty),
            None => Pointer::Raw(address),
            Some(Kind::Slot) if moment == Moment::Call && self.objects[object].is_writable => {
                Pointer::Somewhere
            }
            Some(Kind::Slot | Kind::Dead) => Pointer::Dangling,
            Some(_) if let Some(name) = self.stand_ins.get(&object) => {
                Pointer::Into { name: Some(name.clone()), offset }
            }
            Some(Kind::Lent { .. }) => {
                let object = object - self.lent.start;
                let offset = address.wrapping_sub(address_space::anchor(object)) as i64;
                Pointer::Lent { object, offset }
            }
            Some(_) if self.objects[object].may_share => Pointer::Somewhere,
            Some(Kind::Symbol(symbol)) if self.objects[object].is_public => {
                Pointer::Into { name: Some(self.module.name(symbol).clone()), offset }
            }
            Some(_) if self.module.semantics == Semantics::Phizz => {
                Pointer::Into { name: None, offset }
            }
            Some(_) => Pointer::Somewhere,
        }
    }

    /// The bytes from `address` to the end of its object, or the first `most` of them.
    pub(crate) fn observe_from(&self, address: u64, most: usize, moment: Moment) -> Contents {
        let bytes = self.bytes_from(address);
        self.contents(&bytes[..bytes.len().min(most)], moment)
    }

    /// The offset from `address` of each pointer in its object that may lead to an object of the program's.
    pub(crate) fn movable_pointers_from(&self, address: u64) -> impl Iterator<Item = usize> {
        let pointers = whole_pointers(self.bytes_from(address));
        pointers.filter(|(_, bytes)| bytes[0].is_movable()).map(|(offset, _)| offset)
    }

    pub(super) fn bytes_from(&self, address: u64) -> &[Byte] {
        let (object, offset) = self.split(address);
        let bytes = self.objects.get(object).and_then(|object| object.bytes.get(offset as usize..));
        bytes.unwrap_or_default()
    }

    pub(crate) fn observe_globals(&self) -> Vec<GlobalState> {
        let objects = self.objects.iter().skip(1 + self.module.functions.len());
        let globals = objects.zip(self.module.globals.values());
        let state = |(object, global): (&Object, &Global)| GlobalState {
            name: global.name.clone(),
            contents: self.contents(&object.bytes, Moment::End),
        };
        globals.filter(|(_, global)| global.linkage == Linkage::Exported).map(state).collect()
    }

    fn contents(&self, bytes: &[Byte], moment: Moment) -> Contents {
        let observe_byte = |byte: &Byte| match byte.is_movable() {
            true => Bits { value: 0, unknown: u8::MAX, uncertainty: Uncertainty::Unset },
            false => {
                Bits { value: byte.bits, unknown: byte.unknown, uncertainty: byte.uncertainty }
            }
        };
        let observe_pointer = |(offset, bytes): (usize, &[Byte])| {
            (offset, self.observe_pointer(&combine(Type::Ptr, bytes), moment))
        };
        let pointers = whole_pointers(bytes).filter(|(_, bytes)| bytes[0].is_movable());
        Contents {
            bytes: bytes.iter().map(observe_byte).collect(),
            pointers: pointers.map(observe_pointer).collect(),
        }
    }
}
