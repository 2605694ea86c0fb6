; RUN: opt-22 -S -passes=loop-vectorize -mtriple=x86_64 -mattr=+avx2 < %s
; @f(poison, 0) should give 0. The vectorized epilogue starts from `icmp ne %bc.merge.rdx, %start`, which is
; poison. It freezes that only at its end, and may then choose %start, and give poison. Confirmed by this
; argument on the output of opt.

define i32 @f(i32 %start, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %r = phi i32 [ %start, %entry ], [ %new, %loop ]
  %c = icmp eq i32 %i, %k
  %new = select i1 %c, i32 0, i32 %r
  %next = add nuw nsw i32 %i, 1
  %done = icmp eq i32 %next, 44
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %new
}
