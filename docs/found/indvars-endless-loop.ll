; RUN: opt-22 -S -passes=indvars < %s
; @f(0) should never return: on the second outer trip, the inner loop squares 1 for ever, and nothing is
; `mustprogress`. The pass leaves the outer loop after one trip, so @f(0) returns. So it does after -O2.
; Confirmed by running it before and after the pass.

define void @f(i8 %x) {
entry:
  br label %outer
outer:
  %i = phi i8 [ 0, %entry ], [ %next, %latch ]
  br label %inner
inner:
  %j = phi i8 [ %i, %outer ], [ %square, %inner ]
  %square = mul i8 %j, %j
  %found = icmp eq i8 %square, %x
  br i1 %found, label %latch, label %inner
latch:
  %next = add i8 %i, 1
  %more = icmp ult i8 %next, 100
  br i1 %more, label %outer, label %exit
exit:
  ret void
}
