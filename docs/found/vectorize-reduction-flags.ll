; RUN: opt-22 -S -passes=loop-vectorize -force-vector-width=2 -force-vector-interleave=1 < %s
; @f(inf, -1) never reaches the `fadd`, and should give inf. The pass ends with a `reassoc ninf`
; `vector.reduce.fadd` of a vector that holds the start, and `ninf` makes that poison. Confirmed by this
; argument on the output of opt.

define float @f(float %start, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %r = phi float [ %start, %entry ], [ %new, %latch ]
  %c = icmp eq i32 %i, %k
  br i1 %c, label %step, label %latch
step:
  %sum = fadd reassoc ninf float %r, 1.0
  br label %latch
latch:
  %new = phi float [ %sum, %step ], [ %r, %loop ]
  %next = add nuw nsw i32 %i, 1
  %done = icmp eq i32 %next, 4
  br i1 %done, label %exit, label %loop
exit:
  ret float %new
}
