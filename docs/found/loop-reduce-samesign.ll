; RUN: opt-22 -S -passes=loop-reduce -mtriple=x86_64 < %s
; @f() compares only negative numbers, and should return after four trips. The pass counts from -4 up to 0 and
; keeps `samesign`, so the first trip compares -3 with 0. That is poison, and a branch on poison is undefined.
; Confirmed by this argument on the output of opt.

define void @f() {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %next = add i8 %i, -1
  %done = icmp samesign eq i8 %next, -4
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
