//! The held-out bugs. Do not read on if you change generators or oracles: the score on these means
//! something only while nobody aims at them.

/// Makes the catalogue from the tuned bugs and these.
macro_rules! catalogue_with_held_out {
    ($($tuned:tt)*) => {
        catalogue! {
            Tuned { $($tuned)* }
            HeldOut {
                "mem2reg" {
                    LoneStoreServesAll "lone-store-serves-all" "LLVM" "A slot's only store serves loads that it does not reach, though it may store poison";
                }
                "conditions" {
                    LengthNeverNegative "length-never-negative" "RyuJIT" "What is below a length as unsigned is not negative, though the length is checked only elsewhere";
                    NonNullIsUnequal "non-null-is-unequal" "RyuJIT" "A pointer that is known not to be null differs from any constant address";
                    DivisionPassesProof "division-passes-proof" "RyuJIT" "A division that an earlier one has shown to be safe may run before it";
                    ComplementedTestBelieved "complemented-test-believed" "RyuJIT" "Where the complement of a widened test is not zero, the test is taken to have failed";
                }
                "forward-branches" {
                    FloatsEqualByBits "floats-equal-by-bits" "rustc" "Equality of floats is decided by their bits";
                }
                "licm" {
                    DivisionLeavesHandler "division-leaves-handler" "OpenJ9" "A caught division is hoisted to where nothing catches it";
                }
                "rewrite" {
                    DifferenceAgainstZero "difference-against-zero" "Binaryen" "x - y <= 0 becomes x <= y, though the difference may wrap";
                    NegatedComplementMasked "negated-complement-masked" "LLVM" "x & -~y loses its negation";
                    ProductContracted "product-contracted" "x87sidecar" "A product and a sum are fused, so the product is no longer rounded";
                }
                "simplify-cfg" {
                    CaseTakenForSelector "case-taken-for-selector" "RyuJIT" "When a switch on a constant becomes a branch, its case stands in for its selector";
                }
                "load-store" {
                    StraddlingLoadUnseen "straddling-load-unseen" "revive" "A store is dead though a load that starts elsewhere reads some of its bytes";
                }
                "sroa" {
                    VaryingOffsetIsZero "varying-offset-is-zero" "FlyDSL" "An offset that is not constant is taken to be zero";
                }
                "cond-eval" {
                    ComplementIsNegation "complement-is-negation" "rustc" "The complement of an integer is taken to negate a test of it";
                }
                "merge-blocks" {
                    CalleesLookAlike "callees-look-alike" "Solidity" "Blocks that differ only in which function they call are merged";
                }
                "const-prop" {
                    WordsFoldedAsSigned "words-folded-as-signed" "Nautilus" "Unsigned operations on 64 bits are folded as signed ones";
                    RemainderFloored "remainder-floored" "Triton" "A signed remainder is folded with the sign of its divisor";
                }
                "select" {
                    WideScaleDropped "wide-scale-dropped" "LLVM" "An index that is shifted by 32 or more goes into an address with no scale";
                    DisplacementWraps "displacement-wraps" "Cranelift" "Two offsets are added into one displacement, though their sum does not fit";
                }
                "encode" {
                    ImmediateNotCounted "immediate-not-counted" "Xbyak" "An address relative to the instruction pointer forgets the immediate that follows it";
                }
            }
        }
    };
}
