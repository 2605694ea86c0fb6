//! Lists the features that a generated program may have.
//!
//! Each program turns on its own random subset, as in swarm testing (Groce et al.). Leaving some features
//! out makes the others occur together far more often.

use serde::{Deserialize, Serialize};

use crate::dice::Dice;

macro_rules! features {
    ($($feature:ident $name:literal $percent:literal $(needs $parent:ident)? $summary:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Feature {
            $(#[doc = $summary] $feature,)*
        }

        impl Feature {
            /// Every feature, each listed after the one that it needs.
            pub const ALL: &[Feature] = &[$(Feature::$feature),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn summary(self) -> &'static str {
                [$($summary),*][self as usize]
            }

            /// The percentage of programs that have it in `phizz fuzz`, among those that have its parent.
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
    Structured "structured" 3 "Source: a Tiger program, lowered";
    Variables "variables" 19 "Source: a raw control-flow graph over mutable variables";
    Ssa "ssa" 17 "Source: SSA built directly, with Φs that no construction would place";

    Snippets "snippets" 0 "Source: one small expression, perhaps round a branch or a loop, for peepholes";
    Loops "loops" 92 "Counted loops: nested, zero-trip, multi-exit, wrapping, tested at either end";
    Gotos "gotos" 55 needs Loops "Backward jumps, under a counter or never taken twice, which make irreducible loops and extra latches";
    Switches "switches" 40 "Dense, sparse and empty switches, with duplicate edges";
    UnreachableBlocks "unreachable-blocks" 20 "Blocks and cycles that nothing reaches, with edges into live code";
    ShuffledBlocks "shuffled-blocks" 50 "Blocks written in a random order";
    Permutations "permutations" 65 "Variables that swap, rotate and trail each other, and so Φ cycles";
    ConstantConditions "constant-conditions" 35 "Branches that constants decide";
    Claims "claims" 30 "π nodes and unchecked division under the branch or check that justifies them";

    NarrowInts "narrow-ints" 65 "1-, 8- and 16-bit arithmetic, and conversions";
    Shifts "shifts" 70 "Shifts and rotations, by constants and by variables";
    BitCounts "bit-counts" 25 "`clz`, `ctz` and `popcnt`";
    Division "division" 50 "Division and remainder";
    Traps "traps" 22 "Divisions, checks and blocks that may trap";
    Redundancy "redundancy" 65 "Repeated and nearly repeated expressions and conditions";
    Twins "twins" 25 "Branches whose two arms do the same to different values";
    Algebra "algebra" 50 "Operations on a recent result and its own operands, or on constants like its own";
    Ranges "ranges" 30 "Arithmetic on values of a few numbers each, tested against what it can come to";
    DeadCode "dead-code" 35 "Results that nothing uses";
    UnknownValues "unknown-values" 20 "Variables set on only some paths, bit-fields in unset memory, `freeze`";
    RegisterPressure "register-pressure" 25 "Many values live at once";
    Output "output" 60 "Printing";

    Memory "memory" 60 "Globals and stack slots, with overlapping accesses of mixed widths";
    Heap "heap" 30 needs Memory "Heap objects";
    StackVariables "stack-variables" 45 needs Memory "Variables that live in stack slots, now and then stored to in part";
    Aggregates "aggregates" 50 needs StackVariables "Such variables as the members of nested structs and arrays";
    Pointers "pointers" 65 needs Memory "Pointers that vary, alias, are stored and pass through integers";

    Calls "calls" 55 "Calls, with any number of results";
    ManyArguments "many-arguments" 35 needs Calls "More arguments than there are registers for";
    Recursion "recursion" 45 needs Calls "Recursion under a depth counter";
    TailCalls "tail-calls" 80 needs Recursion "Functions that end by calling themselves, and perhaps combine the result";
    IndirectCalls "indirect-calls" 30 needs Calls "Calls through a function's address";
    PureFunctions "pure-functions" 25 needs Calls "Functions with no effect, whose calls take no memory";
    Restrict "restrict" 45 needs Pointers "Pointer parameters that nothing else leads to";
    Classes "classes" 50 needs Calls "Objects of a few related classes, and virtual calls";
    Exceptions "exceptions" 25 "Checks, divisions and calls with an edge to a handler, and functions that throw";
    MultipleResults "multiple-results" 100 "Functions with more than one result";
    Int32 "32-bit-ints" 100 "32-bit arithmetic beside 64-bit";
    Bitwise "bitwise" 100 "`and`, `or` and `xor` of integers, besides masks, and unsigned division";
    Bytes "bytes" 100 "Memory and output by the byte, stack slots, and addresses as numbers";
    Globals "globals" 100 needs Memory "Global variables";
    OddWidths "odd-widths" 0 needs Snippets "Integers such as `i5` and `i33`";
    DerivedOperations "derived-operations" 0 "Minimum, maximum, saturation, overflow tests and their like";
    Promises "promises" 0 "`nsw`, `exact`, `inbounds` and their like, where they hold, and `freeze`";

    Kernels "kernels" 2 "Source: loops over arrays and runs of like statements, as vectorizers want";
    Floats "floats" 30 "Floats: arithmetic and comparisons, with zeros of both signs, infinities, NaNs and subnormals";
    FloatFunctions "float-functions" 90 needs Floats "`f32` beside `f64`, conversions, square roots, rounding, `fma`, minimum and maximum";
    FloatOutput "float-output" 50 needs Floats "Printing floats in decimal";
    OddFloats "odd-floats" 0 needs FloatFunctions "In snippets, floats of 16 and 128 bits, and `frem`";
    FastMath "fast-math" 0 needs Floats "`fmuladd`, `minnum` and `reassoc`, which allow several results";
    Vectors "vectors" 15 "Vectors: operations on each lane, shuffles, casts and reductions";

    Immediates "immediates" 12 "Constants that just fit, or just miss, the immediate fields of machine instructions";
    JumpTables "jump-tables" 8 needs Switches "Switches with dozens of cases";
    BigFrames "big-frames" 6 needs Memory "Stack slots so large that their contents are out of reach of a short offset";
    X87Floats "x87-floats" 0 needs OddFloats "Floats of 80 bits, which only x86 has";
    BusyCells "busy-cells" 0 needs Memory "Many plain loads and stores of the same few places, which so meet across branches and loops";

    Chains "chains" 45 "A few operations in a row on an argument, with related constants at the ends of their ranges";
    Guards "guards" 50 "Small branches and loops round a lone store, check, call or comparison, and choices between two stack slots";
    EndlessLoops "endless-loops" 0 needs Loops "Loops with no effect, which never end on some inputs";
    Sheets "sheets" 40 "Source: dozens of chains side by side, for algebra and the choice of instructions";
    Habits "habits" 20 "Choices that repeat: the same few constants, variables, addresses and statements";
    FrontEnd "front-end" 0 "Source: LLVM IR as a C compiler writes it, with attributes, type tags, `memcpy` and declared functions";
    Miniatures "miniatures" 19 "Source: functions of a few statements, variables and constants each";
    ComputedAddresses "computed-addresses" 20 needs Pointers "In miniatures, pointers that are made by arithmetic on the bits of others";
    Mutations "mutations" 0 "A few random changes to a program's LLVM text, after which it need not be defined";
}

impl Feature {
    /// A program has exactly one of these.
    pub const SOURCES: [Feature; 8] = {
        use Feature::*;
        [Structured, Variables, Ssa, Snippets, Kernels, Sheets, Miniatures, FrontEnd]
    };

    /// The features that must be allowed for this one to be drawn. They need not be drawn themselves.
    fn implies(self) -> &'static [Feature] {
        match self {
            Feature::Exceptions => &[Feature::Traps],
            Feature::Classes => &[Feature::Memory, Feature::Bytes, Feature::IndirectCalls],
            Feature::Restrict | Feature::Vectors | Feature::BigFrames | Feature::BusyCells => {
                &[Feature::Bytes]
            }
            Feature::Kernels => &[
                Feature::Loops,
                Feature::Memory,
                Feature::Globals,
                Feature::Bytes,
                Feature::MultipleResults,
            ],
            Feature::FrontEnd => {
                &[Feature::Memory, Feature::Pointers, Feature::Calls, Feature::Bytes]
            }
            Feature::Sheets => {
                &[Feature::Memory, Feature::Globals, Feature::Bytes, Feature::Chains]
            }
            Feature::Miniatures => &[Feature::Calls],
            Feature::FloatOutput => &[Feature::Output],
            _ => &[],
        }
    }

    /// The odds of this feature in a program from `source`, if they are `usual` elsewhere. A sheet is for meeting as many
    /// different combinations as it can, and each miniature leaves out most features by itself.
    fn percent_in(self, source: Feature, usual: u8) -> u8 {
        use Feature::*;
        match (source, self) {
            (Sheets | Miniatures, Habits) => 0,
            (_, ComputedAddresses) if source != Miniatures => 0,
            // A change is soon lost in a large program.
            (Structured | Variables | Ssa | Sheets, Mutations) => 0,
            (Miniatures, JumpTables | Claims) if usual > 0 => usual.max(50),
            (Miniatures, Exceptions | Calls | Pointers) if usual > 0 => usual.max(90),
            (
                Miniatures,
                Memory | Traps | Recursion | IndirectCalls | Switches | Division | Chains,
            ) if usual > 0 => usual.max(70),
            (Sheets, NarrowInts | Shifts | BitCounts | Division | Floats) if usual > 0 => {
                usual.max(75)
            }
            _ => usual,
        }
    }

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
                | StackVariables
                | Algebra
                | Ranges
                | Twins
                | Aggregates
                | TailCalls
                | UnknownValues
                | IndirectCalls
                | PureFunctions
                | Restrict
                | Classes
                | Exceptions
                | DerivedOperations
                | Promises
                | Floats
                | Vectors
                | Chains
                | Guards
                | EndlessLoops
        )
    }
}

/// For each feature, the percentage of programs that have it. For a source, its relative weight.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Odds(Vec<u8>);

impl Default for Odds {
    fn default() -> Odds {
        Odds(Feature::ALL.iter().map(|feature| feature.percent() as u8).collect())
    }
}

impl std::ops::Index<Feature> for Odds {
    type Output = u8;

    fn index(&self, feature: Feature) -> &u8 {
        &self.0[feature as usize]
    }
}

impl std::ops::IndexMut<Feature> for Odds {
    fn index_mut(&mut self, feature: Feature) -> &mut u8 {
        &mut self.0[feature as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Features(u128);

impl Features {
    pub fn all() -> Features {
        Features((1 << Feature::ALL.len()) - 1)
    }

    pub fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 == 1
    }

    #[must_use]
    pub(crate) fn with(self, feature: Feature) -> Features {
        Features(self.0 | 1 << feature as u32)
    }

    #[must_use]
    pub fn without(self, feature: Feature) -> Features {
        Features(self.0 & !(1 << feature as u32))
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.has(feature))
    }

    /// Returns `weight` if `feature` is on, and otherwise 0.
    pub(crate) fn weigh(self, feature: Feature, weight: usize) -> usize {
        if self.has(feature) { weight } else { 0 }
    }

    /// The weight of each source. Tiger is left out if any feature that is normally always on is forbidden.
    pub(crate) fn sources(self, odds: &Odds) -> [(usize, Feature); 8] {
        let is_whole =
            Feature::ALL.iter().all(|&feature| feature.percent() < 100 || self.has(feature));
        let allowed = if is_whole { self } else { self.without(Feature::Structured) };
        Feature::SOURCES.map(|source| {
            let is_possible = source.implies().iter().all(|&other| self.has(other));
            (allowed.weigh(source, if is_possible { odds[source].into() } else { 0 }), source)
        })
    }

    pub(crate) fn draw(dice: &mut Dice<'_, '_>, allowed: Features, odds: &Odds) -> Features {
        let source = dice.weighted(&allowed.sources(odds));
        let mut drawn = Features(1 << source as u32);
        for &feature in Feature::ALL.iter().filter(|feature| !Feature::SOURCES.contains(feature)) {
            let is_possible = allowed.has(feature)
                && feature.implies().iter().all(|&other| allowed.has(other))
                && feature.parent().is_none_or(|parent| drawn.has(parent))
                && (source != Feature::Structured || feature.is_structured());
            let is_chosen = match feature.percent_in(source, odds[feature]) {
                0 => false,
                100 => true,
                percent => dice.chance(percent.into()),
            };
            drawn.0 |= u128::from(is_chosen && is_possible) << feature as u32;
        }
        drawn
    }
}
