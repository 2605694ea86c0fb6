//! What a program may contain. Each program turns on its own subset, as in swarm testing (Groce et
//! al.): leaving things out lets the rest meet each other far more often.

use crate::dice::Dice;

macro_rules! features {
    ($($feature:ident $name:literal $percent:literal $(needs $parent:ident)? $summary:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Feature {
            $(#[doc = $summary] $feature,)*
        }

        impl Feature {
            /// Each comes after the one that it needs.
            pub const ALL: &[Feature] = &[$(Feature::$feature),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn summary(self) -> &'static str {
                [$($summary),*][self as usize]
            }

            /// How many programs in a hundred have it, of those that have what it needs.
            fn percent(self) -> usize {
                [$($percent),*][self as usize]
            }

            fn parent(self) -> Option<Feature> {
                [$(None$(.or(Some(Feature::$parent)))?),*][self as usize]
            }
        }
    };
}

features! {
    Structured "structured" 20 "Source: a Tiger program, lowered";
    Variables "variables" 42 "Source: a raw control-flow graph over mutable variables";
    Ssa "ssa" 38 "Source: SSA built directly, with Φs that no construction would place";

    Loops "loops" 92 "Counted loops: nested, zero-trip, multi-exit, wrapping, tested at either end";
    Gotos "gotos" 55 needs Loops "Backward jumps under a counter, which make irreducible loops and extra latches";
    Switches "switches" 40 "Dense, sparse and empty switches, with duplicate edges";
    UnreachableBlocks "unreachable-blocks" 20 "Blocks and cycles that nothing reaches, with edges into live code";
    ShuffledBlocks "shuffled-blocks" 50 "Blocks written in a random order";
    Permutations "permutations" 65 "Variables that swap, rotate and trail each other, and so Φ cycles";
    ConstantConditions "constant-conditions" 35 "Branches that constants decide";
    Claims "claims" 20 "π nodes and unchecked division under the branch that justifies them";

    NarrowInts "narrow-ints" 65 "1-, 8- and 16-bit arithmetic, and conversions";
    Shifts "shifts" 70 "Shifts and rotations, by constants and by variables";
    BitCounts "bit-counts" 25 "`clz`, `ctz` and `popcnt`";
    Division "division" 50 "Division and remainder";
    Traps "traps" 22 "Divisions, checks and blocks that may trap";
    Redundancy "redundancy" 65 "Repeated and nearly repeated expressions and conditions";
    DeadCode "dead-code" 35 "Results that nothing uses";
    UnknownValues "unknown-values" 20 "Variables set on only some paths, bit-fields in unset memory, `freeze`";
    RegisterPressure "register-pressure" 25 "Many values live at once";
    Output "output" 60 "Printing";

    Memory "memory" 60 "Globals and stack slots, with overlapping accesses of mixed widths";
    Heap "heap" 30 needs Memory "Heap objects";
    Pointers "pointers" 65 needs Memory "Pointers that vary, alias, are stored and pass through integers";

    Calls "calls" 55 "Calls, with any number of results";
    ManyArguments "many-arguments" 35 needs Calls "More arguments than there are registers for";
    Recursion "recursion" 30 needs Calls "Recursion under a depth counter";
    IndirectCalls "indirect-calls" 30 needs Calls "Calls through a function's address";
}

impl Feature {
    /// A program has exactly one of these.
    pub const SOURCES: [Feature; 3] = [Feature::Structured, Feature::Variables, Feature::Ssa];

    /// Whether the structured language can express it.
    fn is_structured(self) -> bool {
        use Feature::*;
        !matches!(
            self,
            Gotos
                | Switches
                | UnreachableBlocks
                | ShuffledBlocks
                | Claims
                | NarrowInts
                | Shifts
                | BitCounts
                | UnknownValues
                | IndirectCalls
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u64);

impl Features {
    pub fn all() -> Features {
        Features((1 << Feature::ALL.len()) - 1)
    }

    pub fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 == 1
    }

    #[must_use]
    pub fn without(self, feature: Feature) -> Features {
        Features(self.0 & !(1 << feature as u32))
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.has(feature))
    }

    /// `weight` if `feature` is on, and otherwise nothing.
    pub(crate) fn weigh(self, feature: Feature, weight: usize) -> usize {
        if self.has(feature) { weight } else { 0 }
    }

    pub(crate) fn draw(dice: &mut Dice<'_, '_>, allowed: Features) -> Features {
        let source = dice.weighted(
            &Feature::SOURCES.map(|source| (allowed.weigh(source, source.percent()), source)),
        );
        let mut drawn = Features(1 << source as u32);
        for &feature in Feature::ALL.iter().filter(|feature| !Feature::SOURCES.contains(feature)) {
            let is_possible = allowed.has(feature)
                && feature.parent().is_none_or(|parent| drawn.has(parent))
                && (source != Feature::Structured || feature.is_structured());
            drawn.0 |= u64::from(dice.chance(feature.percent()) && is_possible) << feature as u32;
        }
        drawn
    }
}
