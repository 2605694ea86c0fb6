; RUN: opt-22 -S -passes=loop-bound-split < %s
; The inner loop's exit tests the counter of the outer loop. The pass should leave it alone, but opt dies of a
; segmentation fault. Confirmed by running the command.

define void @f() {
entry:
  br label %outer
outer:
  %n = phi i32 [ 5, %entry ], [ %less, %latch ]
  br label %inner
inner:
  %positive = icmp sgt i32 %n, 0
  br i1 %positive, label %latch, label %inner
latch:
  %less = sub i32 %n, 1
  br label %outer
}
