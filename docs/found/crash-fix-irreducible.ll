; RUN: opt-22 -S -passes=fix-irreducible < %s
; The pass leaves %p with entries that do not match the predecessors of %a, so opt aborts with "PHINode should
; have one entry for each predecessor of its parent basic block!". Confirmed by running the command.

define void @f(i1 %c, i1 %d) {
entry:
  br i1 %c, label %a, label %b
a:
  %p = phi i8 [ 0, %entry ], [ 0, %a ], [ 0, %b ]
  br i1 %d, label %a, label %b
b:
  br label %a
}
