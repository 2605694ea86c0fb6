; RUN: opt-22 -S -passes=loop-bound-split < %s
; @f(0) makes one trip, and should give 1. The pass enters its second loop if the counter differs from %n, not if
; it is below %n. The counter is 1, so that loop makes a trip too, and the call gives 101. Confirmed by running
; it under lli before and after the pass.
;
; This loop shows two other faults of the pass. phizz did not report them, so they are not counted. @f(3) gives
; 102 and not 3, because the bound of the first loop is one too low. And if the exit test is written
; `icmp sgt i32 %n, %next`, the new bound replaces %next and not %n, so the first loop of @f(3) has no exit.

define i32 @f(i32 %n) {
entry:
  %total = alloca i32
  store i32 0, ptr %total
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %old = load i32, ptr %total
  %low = icmp slt i32 %i, 5
  br i1 %low, label %early, label %late
early:
  %small = add i32 %old, 1
  store i32 %small, ptr %total
  br label %latch
late:
  %large = add i32 %old, 100
  store i32 %large, ptr %total
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %r = load i32, ptr %total
  ret i32 %r
}
