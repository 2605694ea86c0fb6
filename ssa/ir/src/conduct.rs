//! Describes what a call promises not to do, as LLVM's attributes state it.
//!
//! For example, `nofree` rules out [`Acts::FREE`], and `memory(read)` rules out [`Access::WRITE`]. A call
//! that breaks a promise is undefined.

use std::ops::Range;

use bitflags::bitflags;

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Access: u8 {
        const READ = 1;
        const WRITE = 2;
    }

    /// Things that a call may do, itself or through its callees.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Acts: u16 {
        const UNWIND = 1;
        const SYNCHRONIZE = 1 << 1;
        /// Free an object that existed before the call.
        const FREE = 1 << 2;
        /// Call the same function again before returning.
        const RECURSE = 1 << 3;
        /// Loop forever without having any effect.
        const SPIN = 1 << 4;
        /// Fail to return, for any reason.
        const STAY = 1 << 5;
        /// Touch its caller's stack slots.
        const REACH_UP = 1 << 6;
        /// Return a pointer that is not the only one to its object.
        const SHARE_RESULT = 1 << 7;
        /// Be undefined for some arguments. A call that cannot may be made speculatively.
        const GO_WRONG = 1 << 8;
        /// Return a pointer to one of its own stack slots.
        const DANGLE = 1 << 9;
        /// Return `undef` or poison.
        const BE_VAGUE = 1 << 10;
        /// Return something else when it is given the same arguments and memory again.
        const VARY = 1 << 11;
    }

    /// Where a copy of a pointer may end up.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Escapes: u8 {
        const RESULT = 1;
        const ELSEWHERE = 2;
        /// Its address is revealed, as by a comparison, but no usable pointer escapes.
        const BITS = 4 | 8;
        /// The part of `BITS` that reveals only whether it is null.
        const NULLNESS = 8;
    }
}

/// The promises of a function or a call. Each field rules something out, so the default promises nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conduct {
    pub never: Acts,
    /// The accesses that it never makes through pointer arguments.
    pub spares_arguments: Access,
    /// The accesses that it never makes to hidden state: the heap's bookkeeping and the output.
    pub spares_hidden: Access,
    /// The accesses that it never makes to any other memory, except its own objects and constants.
    pub spares_other: Access,
    /// The accesses that it never makes to `errno`, which may be any of that other memory.
    pub spares_errno: Access,
    /// Promises about each parameter. Trailing parameters that promise nothing may be left out.
    pub params: Vec<ParamConduct>,
    pub finite_loops: FiniteLoops,
}

/// Which of a function's own loops never [spin](Acts::SPIN).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FiniteLoops {
    #[default]
    None,
    Some,
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ParamConduct {
    pub spares: Access,
    pub withholds: Escapes,
    /// In spite of `withholds`, a copy that can only be read through may escape.
    pub lends_reading: bool,
    pub is_never_freed: bool,
    /// No byte that is written during the call is accessed both through this pointer and in another way.
    pub is_exclusive: bool,
    /// The bytes that are `dereferenceable` may be written too.
    pub is_writable: bool,
    /// How many of the bytes that it points to become poison if the call returns.
    pub dead_bytes: u64,
    /// What it points to becomes poison if the call unwinds.
    pub dies_on_unwind: bool,
    /// The call returns this argument.
    pub is_returned: bool,
    /// The argument is neither `undef` nor poison. Instructions in the function check this.
    pub is_known: bool,
    /// Byte ranges, relative to the pointer, that the call writes before it reads them or returns.
    pub initializes: Vec<Range<i64>>,
}

impl ParamConduct {
    /// The size of an attribute that gives none, and so may reach to the end of its object.
    pub const UNSIZED: u64 = i64::MAX as u64;
}

impl Conduct {
    pub fn param(&self, index: usize) -> &ParamConduct {
        static NONE: ParamConduct = ParamConduct {
            spares: Access::empty(),
            withholds: Escapes::empty(),
            lends_reading: false,
            is_never_freed: false,
            is_exclusive: false,
            is_writable: false,
            dead_bytes: 0,
            dies_on_unwind: false,
            is_returned: false,
            is_known: false,
            initializes: Vec::new(),
        };
        self.params.get(index).unwrap_or(&NONE)
    }

    /// The accesses that the call never makes through this parameter.
    pub fn spares_through(&self, index: usize) -> Access {
        self.spares_arguments | self.param(index).spares
    }

    /// The accesses that the call makes to no memory of the caller's, unless through its arguments.
    pub fn spares_elsewhere(&self) -> Access {
        self.spares_other & self.spares_errno
    }

    /// The accesses that the call makes to no memory at all.
    pub fn spares_everywhere(&self) -> Access {
        self.spares_arguments & self.spares_hidden & self.spares_elsewhere()
    }

    /// Whether every loop of the function may be assumed to end, or to have an effect.
    pub fn loops_end(&self) -> bool {
        self.never.intersects(Acts::SPIN | Acts::STAY) || self.finite_loops == FiniteLoops::All
    }

    /// Finds a promise in `claimed` that does not follow from `self`, and returns its name in LLVM.
    pub fn lacks(&self, claimed: &Conduct) -> Option<&'static str> {
        const ACTS: [(Acts, &str); 9] = [
            (Acts::UNWIND, "nounwind"),
            (Acts::SYNCHRONIZE, "nosync"),
            (Acts::FREE, "nofree"),
            (Acts::RECURSE, "norecurse"),
            (Acts::SPIN, "mustprogress"),
            (Acts::STAY, "willreturn"),
            (Acts::REACH_UP, "tail"),
            (Acts::SHARE_RESULT, "noalias"),
            (Acts::GO_WRONG, "speculatable"),
        ];
        let acts = ACTS.map(|(act, name)| (self.never.contains(claimed.never & act), name));
        let keeps_to_memory = self.spares_arguments.contains(claimed.spares_arguments)
            && self.spares_hidden.contains(claimed.spares_hidden)
            && self.spares_other.contains(claimed.spares_other)
            && self.spares_errno.contains(claimed.spares_errno);
        let loops_end = self.loops_end() || claimed.finite_loops == FiniteLoops::None;
        let params = claimed.params.iter().enumerate().flat_map(|(index, claimed)| {
            let own = self.param(index);
            let is_written = |wanted: &Range<i64>| {
                own.initializes.iter().any(|own| own.start <= wanted.start && wanted.end <= own.end)
            };
            let may_lend = claimed.lends_reading || (claimed.withholds - Escapes::BITS).is_empty();
            let access = match claimed.spares {
                Access::READ => "writeonly",
                Access::WRITE => "readonly",
                _ => "readnone",
            };
            [
                (self.spares_through(index).contains(claimed.spares), access),
                (
                    own.withholds.contains(claimed.withholds) && own.lends_reading <= may_lend,
                    "captures",
                ),
                (
                    claimed.is_never_freed <= own.is_never_freed || self.never.contains(Acts::FREE),
                    "nofree",
                ),
                (!claimed.is_exclusive || own.is_exclusive, "noalias"),
                (!claimed.is_writable || own.is_writable, "writable"),
                (claimed.dead_bytes <= own.dead_bytes, "dead_on_return"),
                (!claimed.dies_on_unwind || own.dies_on_unwind, "dead_on_unwind"),
                (!claimed.is_returned || own.is_returned, "returned"),
                (claimed.initializes.iter().all(is_written), "initializes"),
            ]
        });
        let rest = [(keeps_to_memory, "memory"), (loops_end, "llvm.loop.mustprogress")];
        acts.into_iter().chain(rest).chain(params).find(|&(holds, _)| !holds).map(|(_, name)| name)
    }
}
