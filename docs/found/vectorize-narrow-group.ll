; RUN: opt-22 -S -passes=loop-vectorize -mtriple=x86_64 -force-vector-width=2 -force-vector-interleave=1 < %s
; With 1, 2, 3 and so on at %p, the loop copies four pairs, and should give 8. The pass copies one pair on each
; trip, but takes the result from a load of two pairs, so it reads past the last pair and gives 10. Confirmed by
; running it on the host before and after the pass.

define i64 @f(ptr noalias %p, ptr noalias %q) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %p0 = getelementptr inbounds [2 x i64], ptr %p, i64 %i, i64 0
  %x = load i64, ptr %p0
  %q0 = getelementptr inbounds [2 x i64], ptr %q, i64 %i, i64 0
  store i64 %x, ptr %q0
  %p1 = getelementptr inbounds [2 x i64], ptr %p, i64 %i, i64 1
  %y = load i64, ptr %p1
  %q1 = getelementptr inbounds [2 x i64], ptr %q, i64 %i, i64 1
  store i64 %y, ptr %q1
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 4
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %y
}
