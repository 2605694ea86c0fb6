; RUN: opt -S -passes=constraint-elimination < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/218580

define i1 @below(i64 %v) {
entry:
  %half = add nsw i64 %v, -4611686018427387904
  %low = add nsw i64 %half, 4611686018427387910
  %fits = icmp sle i64 %low, 0
  br i1 %fits, label %then, label %else

then:
  %small = icmp slt i64 %v, 0
  ret i1 %small

else:
  ret i1 false
}
