//! Turns the raw numbers and bytes that machine code leaves into values that can be compared with the interpreter's.
//!
//! Raw bytes do not show which of them are pointers, so the expected behaviour says where to look.

use std::ops::Range;
use std::sync::Arc;

use phizz_interpreter::{Behaviour, Bits, Contents, Ending, GlobalState, Observed, Pointer};
use phizz_ir::Type;

/// The addresses of a function, a global or a heap object. Only an exported one has its name.
pub(crate) type Object = (Option<Arc<str>>, Range<u64>);

pub(crate) struct Observer<'a> {
    pub(crate) objects: Vec<Object>,
    pub(crate) expected: Option<&'a Behaviour>,
}

impl Observer<'_> {
    /// `results` has the type and the bits of each lane.
    pub(crate) fn returned(&self, results: impl Iterator<Item = (Type, u128)>) -> Ending {
        let expected = |index: usize| match &self.expected?.ending {
            Ending::Returned(results)
                if let Some(Observed::Pointer(pointer)) = results.get(index) =>
            {
                Some(pointer)
            }
            _ => None,
        };
        let result = |(index, (ty, value)): (usize, (Type, u128))| match ty {
            Type::Ptr => Observed::Pointer(self.pointer(value as u64, expected(index))),
            _ => Observed::Int(ty, Bits { value, ..Bits::default() }),
        };
        Ending::Returned(results.enumerate().map(result).collect())
    }

    pub(crate) fn global(&self, name: &Arc<str>, bytes: &[u8]) -> GlobalState {
        let states = self.expected.iter().flat_map(|expected| &expected.globals);
        let pointers =
            states.filter(|state| state.name == *name).flat_map(|state| &state.contents.pointers);
        let read = |(offset, pointer): &(usize, Pointer)| {
            let address = u64::from_le_bytes(*bytes.get(*offset..)?.first_chunk()?);
            Some((*offset, self.pointer(address, Some(pointer))))
        };
        let contents = Contents {
            bytes: bytes.iter().map(|&value| Bits { value, ..Bits::default() }).collect(),
            pointers: pointers.filter_map(read).collect(),
        };
        GlobalState { name: name.clone(), contents }
    }

    /// An address outside its object could be mistaken for one in another object, so `expected` is tried first.
    fn pointer(&self, address: u64, expected: Option<&Pointer>) -> Pointer {
        let mut inside = None;
        for (name, range) in &self.objects {
            let reading = Pointer::Into {
                name: name.clone(),
                offset: address.wrapping_sub(range.start) as i64,
            };
            if Some(&reading) == expected {
                return reading;
            }
            inside = inside.or((range.start..=range.end).contains(&address).then_some(reading));
        }
        inside.filter(|_| expected != Some(&Pointer::Raw(address))).unwrap_or(Pointer::Raw(address))
    }
}
