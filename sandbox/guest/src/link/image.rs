//! Holds linked code and data, and says what lies where in them.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use crate::abi::Abi;
use crate::layout::{GUARD_BYTES, IMAGE};
use crate::memory::Memory;
use crate::process::Protection;

pub struct Image {
    pub(crate) abi: Abi,
    /// The extensions that RISC-V code says it uses, as in `rv64i2p1_m2p0_zvl128b1p0`.
    pub(crate) extensions: String,
    /// The code, the constants and the variables, in that order, and the bytes of them all.
    pub(crate) segments: [(Range<u64>, Protection); 3],
    pub(crate) bytes: Vec<u8>,
    pub(super) symbols: BTreeMap<String, Range<u64>>,
    /// The name behind each [import's thunk](crate::stub::Thunk::Import).
    pub(crate) imports: Vec<String>,
}

/// The variables of one program among those in an image. Whatever lies beside them serves as their guard bytes.
pub(crate) struct Data<'a> {
    image: &'a Image,
    /// Both lists are in order. Each stretch covers some of the variables, and their guard bytes.
    variables: Vec<Range<u64>>,
    stretches: Vec<Range<u64>>,
}

impl Image {
    pub fn symbol(&self, name: &str) -> Option<Range<u64>> {
        self.symbols.get(name).cloned()
    }

    /// The functions and the data whose names start with `prefix`.
    pub fn symbols<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, Range<u64>)> {
        let from = self.symbols.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.take_while(move |(name, _)| name.starts_with(prefix))
            .map(|(name, range)| (&**name, range.clone()))
    }

    fn bytes_in(&self, range: Range<u64>) -> &[u8] {
        &self.bytes[(range.start - IMAGE.start) as usize..(range.end - IMAGE.start) as usize]
    }

    /// The code from `address` on, which is empty if that is not in the code.
    pub(crate) fn code_at(&self, address: u64) -> &[u8] {
        let text = &self.segments[0].0;
        if text.contains(&address) { self.bytes_in(address..text.end) } else { &[] }
    }

    /// Says where in a function `address` is, if it is in one.
    pub(crate) fn place_of(&self, address: u64) -> Option<String> {
        let (name, range) = self.symbols("").find(|(_, range)| range.contains(&address))?;
        Some(format!("at {name}+{:#x}", address - range.start))
    }

    pub(crate) fn data_of(&self, prefix: &str) -> Data<'_> {
        let own = self.symbols(prefix).map(|(_, range)| range);
        let mut variables =
            Vec::from_iter(own.filter(|range| self.segments[2].0.contains(&range.start)));
        variables.sort_by_key(|range| range.start);
        let mut stretches: Vec<Range<u64>> = Vec::new();
        for variable in &variables {
            let (start, end) = (variable.start - GUARD_BYTES, variable.end + GUARD_BYTES);
            match stretches.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => stretches.push(start..end),
            }
        }
        Data { image: self, variables, stretches }
    }
}

impl Data<'_> {
    pub(crate) fn reset(&self, memory: &Memory) {
        for stretch in &self.stretches {
            memory.write(stretch.start, self.image.bytes_in(stretch.clone()));
        }
    }

    /// Whether nothing but the variables themselves has changed.
    pub(crate) fn is_confined(&self, memory: &Memory) -> bool {
        self.stretches.iter().all(|stretch| {
            let mut bytes = memory.read(stretch.clone());
            for variable in self.variables.iter().filter(|it| stretch.contains(&it.start)) {
                let initial = self.image.bytes_in(variable.clone());
                bytes[(variable.start - stretch.start) as usize..][..initial.len()]
                    .copy_from_slice(initial);
            }
            bytes == self.image.bytes_in(stretch.clone())
        })
    }
}
