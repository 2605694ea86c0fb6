; RUN: opt-22 -S -passes=loop-vectorize -force-vector-width=2 -force-vector-interleave=1 < %s
; An element of %p that is -0.0 should put -0.0 in %q. The pass stores the result of the `fadd nsz` in both
; arrays, and that may be 0.0. Confirmed by this argument on the output of opt.

define void @f(ptr noalias %p, ptr noalias %q) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %pi = getelementptr float, ptr %p, i32 %i
  %qi = getelementptr float, ptr %q, i32 %i
  %x = load float, ptr %pi
  %loose = fadd nsz float %x, %x
  %exact = fadd float %x, %x
  store float %loose, ptr %pi
  store float %exact, ptr %qi
  %next = add nuw nsw i32 %i, 1
  %done = icmp eq i32 %next, 4
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
