; RUN: opt-22 -S -passes=loop-vectorize -force-vector-width=2 -force-vector-interleave=1 < %s
; An element that is 1 should become -2147483648. The pass writes `shl nsw %x, 31`, which shifts out bits that
; differ from the sign of the result, and so is poison. Confirmed by this argument on the output of opt.

define void @f(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %q = getelementptr i32, ptr %p, i32 %i
  %x = load i32, ptr %q
  %y = mul nsw i32 %x, -2147483648
  store i32 %y, ptr %q
  %next = add nuw nsw i32 %i, 1
  %done = icmp eq i32 %next, 4
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
