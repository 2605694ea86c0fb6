//! Checks a `noalias` parameter: no byte that is written during the call may be accessed both through it
//! and in another way.

use std::ops::Range;

use phizz_ir::Access;

use super::tags::Basis;

/// With more accesses than this in both ways, comparing them would take too long.
const MAX_ACCESSES: usize = 512;

pub(super) struct Exclusive {
    pub(super) call: u64,
    pub(super) param: usize,
    pub(super) object: usize,
    /// The accesses through the parameter, and then the others.
    accesses: [Vec<(Range<u64>, Access)>; 2],
}

/// What an access meets that was made in the other way. A later variant is worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clash {
    None,
    /// A write meets an earlier read, or it is not known which way an access took.
    Possible,
    /// It meets an earlier write.
    WithWrite,
}

impl Exclusive {
    pub(super) fn new(call: u64, param: usize, object: usize) -> Exclusive {
        Exclusive { call, param, object, accesses: Default::default() }
    }

    /// Whether the object has been accessed other than through the parameter.
    pub(super) fn is_contested(&self) -> bool {
        !self.accesses[1].is_empty()
    }

    pub(super) fn record(&mut self, bytes: &Range<u64>, access: Access, basis: Basis) -> Clash {
        if basis == Basis::Unknown {
            let ways = [0, 1].map(|way| self.clash(way, bytes, access));
            self.accesses.iter_mut().for_each(|list| list.push((bytes.clone(), access)));
            return ways[0].max(ways[1]).min(Clash::Possible);
        }
        let way = usize::from(basis != Basis::Param(self.param));
        match self.accesses[way].last_mut() {
            Some((last, kind))
                if *kind == access && (last.start..=last.end).contains(&bytes.start) =>
            {
                last.end = last.end.max(bytes.end)
            }
            _ => self.accesses[way].push((bytes.clone(), access)),
        }
        self.clash(1 - way, bytes, access)
    }

    fn clash(&self, way: usize, bytes: &Range<u64>, access: Access) -> Clash {
        if self.accesses.iter().all(|list| list.len() > MAX_ACCESSES) {
            return Clash::Possible;
        }
        let met = self.accesses[way].iter();
        let met = met.filter(|(other, _)| other.start < bytes.end && bytes.start < other.end);
        let clash = |&(_, earlier): &(Range<u64>, Access)| match (earlier, access) {
            (Access::WRITE, _) => Clash::WithWrite,
            (_, Access::WRITE) => Clash::Possible,
            _ => Clash::None,
        };
        met.map(clash).max().unwrap_or(Clash::None)
    }
}
