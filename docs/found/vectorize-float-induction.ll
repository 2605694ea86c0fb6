; RUN: opt-22 -S -passes=loop-vectorize -force-vector-width=2 -force-vector-interleave=1 < %s
; %p[0] should be %start, which is stored before any `fadd` runs, so `reassoc` does not bear on it. The pass
; stores `%start + 0.0 * %step`. That is a NaN for a start of 1.0 and an infinite step, and 0.0 for a start of
; -0.0 and a step of 1.0. Confirmed by running it before and after the pass.

define void @f(ptr %p, float %start, float %step) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %x = phi float [ %start, %entry ], [ %sum, %loop ]
  %pi = getelementptr float, ptr %p, i64 %i
  store float %x, ptr %pi
  %sum = fadd reassoc float %x, %step
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 64
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
