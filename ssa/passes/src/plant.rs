//! Planted bugs: mistakes that can be switched on, to show what a finding looks like and to score the
//! harness.
//!
//! Each bug is a test of [`planted`] inside the real pass, or a wrong rule in `rewrite/planted.rules`.
//! Generators and oracles do not depend on this crate, so they cannot know which bug is on.

#[macro_use]
mod held_out;

use std::cell::Cell;

macro_rules! catalogue {
    ($($set:ident {
        $($stage:literal { $($bug:ident $name:literal $source:literal $summary:literal;)* })*
    })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Bug {
            $($($(#[doc = $summary] $bug,)*)*)*
        }

        impl Bug {
            pub const ALL: &[Bug] = &[$($($(Bug::$bug,)*)*)*];

            pub fn info(self) -> &'static BugInfo {
                &[$($($(
                    BugInfo { name: $name, stage: $stage, summary: $summary, source: $source, set: BugSet::$set },
                )*)*)*][self as usize]
            }
        }
    };
}

pub struct BugInfo {
    pub name: &'static str,
    /// The stage that holds the bug, and so the one that should be blamed.
    pub stage: &'static str,
    pub summary: &'static str,
    /// The compiler that had a bug like it, or `textbook`.
    pub source: &'static str,
    pub set: BugSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BugSet {
    /// Generators and oracles may be improved until they catch these.
    Tuned,
    /// Nobody looks at these when changing generators or oracles, so their score is a fair one.
    HeldOut,
}

impl BugSet {
    pub const ALL: [BugSet; 2] = [BugSet::Tuned, BugSet::HeldOut];

    pub fn name(self) -> &'static str {
        ["tuned", "held-out"][self as usize]
    }
}

catalogue_with_held_out! {
    "construct" {
        FrontierNotIterated "frontier-not-iterated" "textbook" "A new Φ does not count as an assignment";
        StaleName "stale-name" "Bril" "Renaming leaves a name in place when it moves on to a sibling";
        PhiReadIgnored "phi-read-ignored" "Bril" "A variable that only a Φ reads is taken for dead";
        SelfLoopPhi "self-loop-phi" "SPIRV-Tools" "A block that reads a variable and then assigns it gets no Φ";
        BackupLost "backup-lost" "Bril" "In one pass, what one arm assigns is not undone before the next";
        LatchNotScanned "latch-not-scanned" "textbook" "In one pass, a loop's header gets no Φ for what its last block assigns";
        MatureTooEarly "mature-too-early" "SPIRV-Tools" "A block that is its own predecessor is mature before it is built";
        EverythingCommutes "everything-commutes" "textbook" "While building, x - y and y - x get one number";
        PartialPhiPruned "partial-phi-pruned" "Bril" "A variable that only some paths assign gets no Φ, and is unset";
    }
    "inline" {
        OneReturnAssumed "one-return-assumed" "textbook" "Every return of the callee gives what the first does";
        ArgumentsByType "arguments-by-type" "textbook" "Each parameter gets the first argument of its type";
        ThrowEscapesHandler "throw-escapes-handler" "textbook" "A `trap` in the callee stays one, though the call was caught";
        HandlerNotClosed "handler-not-closed" "textbook" "A handler gets no copy of what its call's block computes, and keeps the regular path's";
    }
    "cha" {
        GrandchildMissed "grandchild-missed" "textbook" "Only a class's direct subclasses are searched for overrides";
    }
    "rta" {
        InstantiatedInData "instantiated-in-data" "textbook" "An object that a global starts as does not make its class live";
    }
    "mem2reg" {
        NarrowStoreSkipped "narrow-store-skipped" "LLVM" "A store of another width is dropped, and does not keep the slot in memory";
        LoadOutlivesStore "load-outlives-store" "Bril" "Within a block, a slot keeps the first value that was seen in it";
        OldPhiTrusted "old-phi-trusted" "Swift" "Any Φ of the right type that a join has is taken for the one that it needs";
        SelectedSlotUnread "selected-slot-unread" "textbook" "The stores to a slot are dropped if it is read only through a `select` of two slots";
    }
    "conditions" {
        FactAtTarget "fact-at-target" "RyuJIT" "A branch's fact holds in its target, though that has other ways in";
        BothSidesFalse "both-sides-false" "textbook" "Where a conjunction is false, both of its sides are";
        OrderWithoutSign "order-without-sign" "textbook" "A signed comparison settles the unsigned one";
        CheckSettlesItself "check-settles-itself" "RyuJIT" "What a check shows is used to remove that very check";
        FactOutlivesArm "fact-outlives-arm" "Noir" "What a branch shows of a value is not forgotten after its arm";
        EqualZeroPropagated "equal-zero-propagated" "RyuJIT" "A float that equals a zero is taken to be that zero";
        UnorderedForgotten "unordered-forgotten" "Haxe" "Where a comparison of floats is false, neither is taken to be a NaN";
        GuardOutlivesArm "guard-outlives-arm" "Noir" "An equality that a guard in one arm asserts is used past the join";
    }
    "forward-branches" {
        ForwardedByBlock "forwarded-by-block" "RyuJIT" "The earlier branch's target has to dominate, and not its edge";
        ForwardedWithoutRepair "forwarded-without-repair" "RyuJIT" "Later uses keep the values of the block that was copied";
        HeaderThreaded "header-threaded" "LLVM" "A loop's header is threaded on what was known of the trip before";
        JoinDissolved "join-dissolved" "RyuJIT" "After threading, a join's Φs become their first inputs, though other edges remain";
    }
    "licm" {
        TrapHoisted "trap-hoisted" "Simple" "A check or a division leaves a loop in which it may never run";
        PinnedHoisted "pinned-hoisted" "Noir" "An unchecked division or a π is hoisted above its test";
        LoadHoistedPastStore "load-hoisted-past-store" "LLVM" "A load leaves a loop that stores";
        StoreHoisted "store-hoisted" "LLVM" "A store leaves a loop in which it may never run";
        TrapsReordered "traps-reordered" "RyuJIT" "A check leaves its loop past an earlier one that has to stay";
        LoadHoistedPastCall "load-hoisted-past-call" "ORCA/C" "A load leaves a loop that makes a call";
    }
    "lcssa" {
        FirstExitServesAll "first-exit-serves-all" "textbook" "The Φ at one exit also serves the paths from another";
        ResultsShareExit "results-share-exit" "Vyper" "The results of one instruction share their Φ at an exit";
    }
    "unroll" {
        UnrolledWhileOpen "unrolled-while-open" "Alive2" "A use after the loop keeps the value of the first copy";
        StepDirection "step-direction" "RyuJIT" "In counting trips, subtracting a negative step goes down";
        ExitInWrongCopy "exit-in-wrong-copy" "textbook" "The copy that keeps a counted test is one too late";
        DecidedExitServesAll "decided-exit-serves-all" "Noir" "The exit that the last trip takes gives its Φ inputs to every edge into that block";
        CounterSaturates "counter-saturates" "OpenJ9" "In counting trips, a counter stops at the end of its range and does not wrap";
        OnlyLatchAssumed "only-latch-assumed" "RyuJIT" "Trips are counted along one back edge, as if there were no other";
        SiblingSubstitutedTwice "sibling-substituted-twice" "LLVM" "In a copy, a Φ that reads another of its block gets that one's new value";
        BoundSignExtended "bound-sign-extended" "MLIR" "In counting trips, a narrow unsigned bound is read as signed";
    }
    "insert-pi" {
        PiAtTarget "pi-at-target" "textbook" "A π goes in a branch's target, though that has other ways in";
        PiNotSwapped "pi-not-swapped" "textbook" "The π of a test's right operand claims what holds of its left";
    }
    "sccp" {
        LateEdgeIgnored "late-edge-ignored" "Plank" "A block's Φs are not visited again when another edge into it can run";
        RangeStopsGrowing "range-stops-growing" "textbook" "At the last level a range stays as it is, with no widening";
        TruncatedRange "truncated-range" "QBE" "The range of a truncation is taken from its ends, though it may wrap";
        KnownEdgeNotMarked "known-edge-not-marked" "SPIRV-Tools" "A branch that goes one way reaches its target, and its edge is not marked";
        ConstantIsFinal "constant-is-final" "SPIRV-Tools" "An instruction keeps the first constant that it is found to be";
        ShiftedEndsSwapped "shifted-ends-swapped" "OMR" "The range of a negative number that is shifted right as unsigned has its ends exchanged";
    }
    "ranges" {
        CounterNeverWraps "counter-never-wraps" "Go" "A counter stays between its start and its limit, though a step may wrap";
        SumNeverWraps "sum-never-wraps" "RyuJIT" "The range of a sum or a product is taken from its ends, though it may wrap";
        TestOfOtherEdge "test-of-other-edge" "textbook" "A Φ's input is narrowed by the test of the branch's first edge";
        NegationDropsMin "negation-drops-min" "OMR" "The range of a negation leaves out MIN, though that is its own negation";
        ProductByEnds "product-by-ends" "SpiderMonkey" "The range of a product is taken from two of its four corners";
        XorByCorners "xor-by-corners" "MLIR" "The range of an exclusive or is taken from its operands' extremes";
        LongerShiftIsLess "longer-shift-is-less" "Halide" "A signed shift is taken to be least at its greatest count, though the operand may be negative";
    }
    "rewrite" {
        DivisionWithoutBias "division-without-bias" "XLS" "Signed division by a power of two becomes a bare shift";
        ShiftCountsAdded "shift-counts-added" "Cranelift" "Two shifts are merged though their counts add up to the width";
        MaskOf32Bits "mask-of-32-bits" "Cranelift" "A pair of shifts becomes a mask that is only 32 bits wide";
        ExtensionDistributed "extension-distributed" "LLVM" "A sum is widened operand by operand, and no longer wraps";
        TruncatedShift "truncated-shift" "Cranelift" "A shift is done after its truncation, where its count wraps sooner";
        NegationExtended "negation-extended" "XLS" "A negation is done after its sign extension, which is wrong for MIN";
        LooksThroughPhi "looks-through-phi" "LuaJIT" "A pattern matches through a Φ, by what its last edge brings";
        PositiveZeroAdded "positive-zero-added" "MLIR" "x + 0.0 becomes x, which is wrong for -0.0";
        DifferenceIsNegation "difference-is-negation" "Scala.js" "0.0 - x becomes -x, which is wrong for 0.0";
        ProductWithZero "product-with-zero" "TileLang" "x * 0.0 becomes 0.0, though x may be negative or not finite";
        OrderNegated "order-negated" "GWT" "Of floats, not (x < y) becomes x >= y, though one may be a NaN";
        AddendsGathered "addends-gathered" "DMD" "Two constants that are added to a float in turn are added to each other first";
        NarrowingUndone "narrowing-undone" "Glow" "A float that is narrowed and widened again is taken to be unchanged";
        SelectIsMinimum "select-is-minimum" "LLVM" "A choice of the lesser float becomes a minimum, which differs for two zeros or a NaN";
        InexactReciprocal "inexact-reciprocal" "gmqcc" "Division by any constant becomes a product with its rounded reciprocal";
        LossyRoundTrip "lossy-round-trip" "qbicc" "An integer that goes to a float and back is unchanged, though the float has fewer bits";
        ComplementMovedAcross "complement-moved-across" "RyuJIT" "~x < y becomes x < ~y, and the order is not reversed";
        LeastDivisorNegated "least-divisor-negated" "RyuJIT" "-(x / C) becomes x / -C, though C may be MIN";
    }
    "pre" {
        TranslatedByFirstEdge "translated-by-first-edge" "GCC" "Every edge is given the Φ inputs of the first";
        FoldedUnswapped "folded-unswapped" "textbook" "A translated comparison is folded with its operands exchanged";
    }
    "simplify-cfg" {
        BypassSharesInputs "bypass-shares-inputs" "Vyper" "An edge sent past an empty block takes the Φ inputs of one beside it";
        MergedPastGuard "merged-past-guard" "textbook" "A pinned operation is merged into the block of the check that makes it safe";
        NegationShared "negation-shared" "rustc" "A negation goes once a branch has absorbed it, though it has other uses";
    }
    "combo" {
        CongruentIsTrue "congruent-is-true" "textbook" "Any comparison of two congruent values is taken to hold";
        CycleSweptOnce "cycle-swept-once" "LLVM" "A cycle with no back edge is gone over only once";
        LiveEdgeIsNoChange "live-edge-is-no-change" "textbook" "A round that only finds more live edges is taken to have changed nothing";
        FloatEqualsItself "float-equals-itself" "tcl-lsp" "Two congruent floats are equal, though they may be a NaN";
    }
    "load-store" {
        CallWritesNothing "call-writes-nothing" "textbook" "What memory held before a call is reused after it";
        TrapSeesNothing "trap-sees-nothing" "textbook" "A store is dead if it is overwritten, though a check between the two may trap";
        StoreCrossesException "store-crosses-exception" "textbook" "A store sinks past a fragile operation onto its regular edge alone";
        RestrictIsPrivate "restrict-is-private" "textbook" "What a `restrict` parameter points to is taken to die with the call";
        StoredLoadIsHarmless "stored-load-is-harmless" "LLVM" "A store of a value that was loaded is taken to change nothing";
        LoopLeavesMemory "loop-leaves-memory" "LLVM" "What memory held before a loop is reused on its back edge";
        PointerPhiIsFirst "pointer-phi-is-first" "Noir" "A Φ of pointers is taken to point where its first input does";
        IndexIsApart "index-is-apart" "LLVM" "Accesses at indices that vary are taken to miss all others of their object";
        StoredAddressStaysPrivate "stored-address-stays-private" "Pony" "An address does not escape by being stored";
    }
    "sync" {
        MissingDependency "missing-dependency" "textbook" "A store does not wait for an earlier load of the same bytes";
    }
    "sroa" {
        OverlapSplit "overlap-split" "textbook" "Accesses that overlap are parted if they start at different offsets";
    }
    "if-convert" {
        PinnedSpeculated "pinned-speculated" "textbook" "An unchecked division or a π runs whichever way the branch went";
        EmptyArmIsFalse "empty-arm-is-false" "textbook" "The arm with no block is taken for the false one";
        StoreSpeculated "store-speculated" "Noir" "A store in one arm runs whichever way the branch went";
        LoadSpeculated "load-speculated" "RyuJIT" "A load in the true arm runs whichever way the branch went";
    }
    "cond-eval" {
        StalePhiInput "stale-phi-input" "textbook" "A Φ whose input is not constant keeps what it had on the edge before";
    }
    "reassociate" {
        SignNotToggled "sign-not-toggled" "textbook" "In a - (b - c), c is subtracted too";
    }
    "tail-recursion" {
        SlotOutlivesCall "slot-outlives-call" "textbook" "Stack slots are reused, though the call is given the address of one";
        DifferenceAccumulates "difference-accumulates" "textbook" "Subtraction is taken to be associative";
        ReturnIsAccumulator "return-is-accumulator" "LLVM" "Each remaining return gives the accumulator, and drops its own value";
        CaughtCallIsTail "caught-call-is-tail" "ReScript" "A call that is caught becomes a jump, and loses its handler";
    }
    "merge-blocks" {
        ConstantsAreCongruent "constants-are-congruent" "textbook" "Blocks that differ only in their constants get no Φ for them";
    }
    "clone" {
        ClonedAsInt "cloned-as-int" "textbook" "A constant argument is built in as 32 bits";
        CloneKeyedByFirst "clone-keyed-by-first" "Cambra" "Calls share a copy if their first constants agree, whatever their others are";
    }
    "place" {
        PinnedFloats "pinned-floats" "textbook" "An unchecked division or a π is placed like any other operation";
    }
    "phi-simplify" {
        ThirdInputIgnored "third-input-ignored" "RyuJIT" "A Φ is trivial if its first two inputs agree";
        SiblingIsSelf "sibling-is-self" "LLVM" "Another Φ of the block counts as the Φ itself";
        ResultsAreOneValue "results-are-one-value" "Vyper" "Two results of one instruction count as the same input";
        UnsetInputIgnored "unset-input-ignored" "Go" "A Φ of a value and `unset` becomes that value, which may not dominate it";
    }
    "const-prop" {
        FoldWithoutSign "fold-without-sign" "QBE" "A negative constant is shifted right as if unsigned";
        MinOverMinusOne "min-over-minus-one" "textbook" "Any divisor but zero is safe";
        SubtractionCommutes "subtraction-commutes" "textbook" "0 - x becomes x";
        BoundInclusive "bound-inclusive" "textbook" "An index equal to the length passes its check";
        RoundedTwice "rounded-twice" "RyuJIT" "An integer is folded to an `f32` by way of an `f64`";
        NegatedBySubtraction "negated-by-subtraction" "mach" "A negation is folded as 0.0 - x";
        FirstZeroIsLeast "first-zero-is-least" "Cranelift" "The minimum or maximum of two zeros is folded to the first";
        TiesRoundedAway "ties-rounded-away" "LLVM" "Rounding to the nearest whole number is folded with ties away from zero";
        SelectOfZeros "select-of-zeros" "ESBMC" "A choice between 0.0 and -0.0 is taken for no choice";
        BelowInfinity "below-infinity" "Swift" "What is compared with an infinity is taken to be finite";
    }
    "copy-prop" {
        TruncationIsCopy "truncation-is-copy" "RyuJIT" "A truncation is replaced by its wider operand";
    }
    "branch-fold" {
        DuplicateEdgeLost "duplicate-edge-lost" "Vyper" "Two edges to one block are merged though a Φ tells them apart";
        CaseOffByOne "case-off-by-one" "textbook" "A constant switch takes the edge before the right one";
        EdgeLeftBehind "edge-left-behind" "Vyper" "A branch becomes a jump, and its other edge stays";
    }
    "gvn" {
        LeaderNotDominating "leader-not-dominating" "Noir" "A value is reused from a block that does not dominate";
        ConversionSign "conversion-sign" "ChakraCore" "Signed and unsigned extensions get one number";
        LoadAcrossStore "load-across-store" "LLVM" "A store does not stop an earlier load from being reused";
        PhisOfTwoBlocks "phis-of-two-blocks" "textbook" "Φs with the same inputs are merged across blocks";
        OptimismUnchecked "optimism-unchecked" "textbook" "The first round's guess about a loop's Φs is never checked";
        CaughtCheckPassed "caught-check-passed" "textbook" "A check is dropped as a repeat of one that was caught";
        ForkedCheckIsFirst "forked-check-is-first" "textbook" "A check is dropped as a repeat of one that is only listed before it, where memory forks";
        ZerosShareNumber "zeros-share-number" "OCaml" "The constants 0.0 and -0.0 get one number";
        CallsShareNumber "calls-share-number" "Halide" "Two calls with the same arguments get one number, whatever their effects";
        FarCheckCoversBase "far-check-covers-base" "RyuJIT" "A null check of an address far past its base counts as a check of the base";
    }
    "dce" {
        DeadDivision "dead-division" "wasmoon" "An unused division is removed though it may trap";
        DeadCall "dead-call" "Bril" "A call is removed if its results are unused";
        DeadBoundsCheck "dead-bounds-check" "Rue" "A bounds check is removed, since nothing uses a result of it";
        InnerLoopAssumedToEnd "inner-loop-assumed-to-end" "textbook" "An inner loop with no effect is removed, though it may never end";
    }
    "split-edges" {
        ParallelEdgesSplit "parallel-edges-split" "LLVM" "Splitting one of several parallel edges takes the others along";
    }
    "analyses" {
        LaterCasesUnseen "later-cases-unseen" "textbook" "Post-dominators look at two successors, and miss the rest of a switch";
        IntervalOfAnyPredecessor "interval-of-any-predecessor" "textbook" "A block joins the interval of its first predecessor, wherever the others are";
        OneRestartFollowed "one-restart-followed" "textbook" "The liveness check follows one retreating edge, and none from where that leads";
        FirstReturnMerged "first-return-merged" "textbook" "The interprocedural view takes a call's result from the callee's first return alone";
    }
    "lower" {
        OneFrameUnwound "one-frame-unwound" "textbook" "Only the function that a caught call names can throw, and not those that it calls";
    }
    "deconstruct" {
        LostCopy "lost-copy" "Noir" "The copies for an edge go before the branch, and run on its other edges too";
        SwapProblem "swap-problem" "Bril" "Φs become copies one at a time, in the order listed";
        BlindCoalescing "blind-coalescing" "miasm" "A Φ and its inputs share a variable with no interference test";
    }
    "moves" {
        MovesInOrder "moves-in-order" "YJIT" "A move is made while another still has to read its destination";
        SharedScratch "shared-scratch" "ZJIT" "One register both parks a value and carries slots to slots";
        NarrowStandIn "narrow-stand-in" "RyuJIT" "A narrower copy of a value stands in for the temporary";
        SwapOverrun "swap-overrun" "textbook" "A wide swap writes past the end of a narrow slot";
        ClassesResolvedApart "classes-resolved-apart" "regalloc2" "Moves of floats and of integers do not wait for each other, though they share a slot";
        ScratchOfOtherClass "scratch-of-other-class" "mach" "A float is parked in the XMM register that has the number of a free general one";
    }
    "schedule" {
        LoadPassesStore "load-passes-store" "textbook" "A load may be scheduled before an earlier store";
    }
    "layout" {
        EntryRotated "entry-rotated" "textbook" "The hottest chain of blocks goes first, though the entry is in another";
    }
    "peephole" {
        NarrowMoveDropped "narrow-move-dropped" "textbook" "A 32-bit extension of a register into itself is dropped";
        TestAfterAnyCondition "test-after-any-condition" "textbook" "A test of a sum is dropped, though the overflow or carry flag is read";
        StaleReload "stale-reload" "regalloc2" "A register is taken to hold what was stored from it, whatever came in between";
        ShiftAlwaysSetsFlags "shift-always-sets-flags" "RyuJIT" "A test of a shift is dropped, though a count of zero sets no flag";
    }
    "reschedule" {
        FlagsOverwritten "flags-overwritten" "textbook" "Arithmetic may come between a comparison and its branch";
        FrameReleasedEarly "frame-released-early" "textbook" "The release of a frame is hoisted past its last access, as the pops wait for it";
    }
    "allocate" {
        LateOperandShared "late-operand-shared" "wasmoon" "A result takes the register of an operand that is still to be read";
        CellStillLive "cell-still-live" "OCaml" "A spill cell is shared with a move's other end while both are live";
        LiveAcrossCall "live-across-call" "textbook" "A value stays in a register that a call or a division destroys";
        OnePassLiveness "one-pass-liveness" "STOKE" "Liveness is not iterated round loops";
        NarrowSpill "narrow-spill" "RyuJIT" "A 64-bit value is spilled as 32 bits";
        OneReloadRegister "one-reload-register" "wasmoon" "All spilled operands of an instruction are reloaded into one register";
        FloatLiveAcrossCall "float-live-across-call" "mach" "A call is taken to destroy only general registers";
    }
    "select" {
        NarrowShiftCount "narrow-shift-count" "Cranelift" "The count of an 8- or 16-bit shift is left to the hardware's mask";
        TruncatedImmediate "truncated-immediate" "Objeck" "A 64-bit constant is cut to a 32-bit immediate";
        SwappedCompare "swapped-compare" "QBE" "A comparison's operands are swapped, and its condition is not";
        LoadFusedPastStore "load-fused-past-store" "Cranelift" "A load becomes an operand of its user, after a store";
        DroppedExtension "dropped-extension" "Cranelift" "A 32-bit value is taken to have zeros above it";
        ReassignmentIgnored "reassignment-ignored" "Bril" "An operation is merged into its user, though its operand may be assigned in between";
        DividendNotExtended "dividend-not-extended" "Cranelift" "A narrow dividend keeps whatever is above it in its register";
        AbsorbedLoadNeeded "absorbed-load-needed" "Cranelift" "A load is merged into a user that another instruction has looked through";
        ParityIgnored "parity-ignored" "wago" "Equality of floats reads only the zero flag, which a NaN sets too";
        BareMinimum "bare-minimum" "wago" "`minimum` and `maximum` become one instruction, which gives its second operand for zeros and NaNs";
        NegationBySubtraction "negation-by-subtraction" "APExp" "A float is negated by subtracting it from zero";
        LoadWidened "load-widened" "Cranelift" "A load of a float becomes the operand of a bitwise instruction, which reads 16 aligned bytes";
        UnsignedAsSigned "unsigned-as-signed" "wago" "An unsigned 64-bit integer is converted to a float as if it were signed";
        SaturatedTooWide "saturated-too-wide" "TinyMUX" "A float is held to the range of 64 bits, though the result is narrower";
        BanksCountedTogether "banks-counted-together" "Cranelift" "Among floats and integers, an argument's register is counted as another convention does";
        CopysignNarrowed "copysign-narrowed" "Futhark" "The `copysign` of an `f64` is rounded to an `f32`";
        FusedLoadTooWide "fused-load-too-wide" "Cranelift" "A 32-bit load becomes the operand of a 64-bit instruction, which reads past it";
    }
    "encode" {
        ByteRegisterPrefix "byte-register-prefix" "Go" "Without a REX prefix, sil is encoded as dh";
        IndexPrefix "index-prefix" "mach" "REX.X is never set for an index in r8 to r15";
        UnsignedByteImmediate "unsigned-byte-immediate" "textbook" "128 to 255 are encoded in a byte that is sign-extended";
        JumpTableBound "jump-table-bound" "textbook" "The value just past a jump table indexes it";
        CalleeSavedLost "callee-saved-lost" "textbook" "r15 is used and not saved";
        R12WithoutSib "r12-without-sib" "uBPF" "An address based on r12 has no SIB byte";
        DisplacementNegated "displacement-negated" "PHP" "Subtracting the least 32-bit number becomes `lea`, though its negation does not fit";
        SpillsBelowStack "spills-below-stack" "TinyMUX" "Spill cells lie below the stack pointer, where a call overwrites them";
        MovqAsMovd "movq-as-movd" "AsmJit" "A move from an XMM register to a general one loses REX.W, and so its upper half";
        RexBeforePrefix "rex-before-prefix" "Keystone" "REX comes before the prefix of an SSE instruction, where it is ignored";
        TableIndexHalfChecked "table-index-half-checked" "CompCert" "A jump table's bound is tested on 32 bits, and all 64 index it";
        CaseTruncated "case-truncated" "slimcc" "A switch compares with only the low 32 bits of a case";
        R13WithoutDisplacement "r13-without-displacement" "Gambit" "An address based on r13 leaves out a displacement of zero, and so means another";
    }
}

/// A set of bugs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Plants([u64; WORDS]);

const WORDS: usize = Bug::ALL.len().div_ceil(64);

thread_local!(static PLANTED: Cell<Plants> = const { Cell::new(Plants([0; WORDS])) });

impl Plants {
    /// Switches on exactly these bugs, for this thread.
    pub fn plant(self) {
        PLANTED.set(self);
    }

    pub fn current() -> Plants {
        PLANTED.get()
    }

    pub fn iter(self) -> impl Iterator<Item = Bug> {
        Bug::ALL.iter().copied().filter(move |&bug| self.contains(bug))
    }

    #[inline]
    fn contains(self, bug: Bug) -> bool {
        self.0[bug as usize / 64] >> (bug as usize % 64) & 1 == 1
    }
}

impl FromIterator<Bug> for Plants {
    fn from_iter<I: IntoIterator<Item = Bug>>(bugs: I) -> Plants {
        let mut words = [0; WORDS];
        bugs.into_iter().for_each(|bug| words[bug as usize / 64] |= 1 << (bug as usize % 64));
        Plants(words)
    }
}

#[inline]
pub fn planted(bug: Bug) -> bool {
    PLANTED.get().contains(bug)
}

/// A guard that switches the bugs of other stages back on when it is dropped.
pub struct Confined(Plants);

/// Switches off every bug except those of `stage`. Passes share analyses, and a bug in one should show
/// only in the stage that the catalogue names.
pub fn confine(stage: &str) -> Confined {
    let all = Plants::current();
    if all != Plants::default() {
        all.iter().filter(|bug| bug.info().stage == stage).collect::<Plants>().plant();
    }
    Confined(all)
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.0.plant();
    }
}
