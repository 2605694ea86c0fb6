; RUN: opt-22 -S -passes=loop-vectorize -force-vector-width=2 -force-vector-interleave=1 < %s
; @f(%p, poison, 2) should store two zeros and return, since nothing that it does depends on %step. Before the
; loop, the pass branches on whether %x can wrap in eight bits, which it computes from %step, and a branch on
; poison is undefined. Confirmed by this argument on the output of opt.

define void @f(ptr %p, i32 %step, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %x = phi i32 [ 0, %entry ], [ %sum, %loop ]
  %low = and i32 %x, 255
  %sum = add i32 %low, %step
  %pi = getelementptr i8, ptr %p, i64 %i
  store i8 0, ptr %pi
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
