; RUN: opt-22 -S -passes=irce < %s
; @f(false, poison) never compares with %length, and should return. Before the loop, the pass branches on a
; bound that it computes from %length, and a branch on poison is undefined. Confirmed by this argument on the
; output of opt.

define void @f(i1 %c, i8 %length) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %latch ]
  br i1 %c, label %check, label %exit
check:
  %inside = icmp slt i8 %i, %length
  br i1 %inside, label %latch, label %exit
latch:
  %next = add i8 %i, 1
  %more = icmp slt i8 %next, 100
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
