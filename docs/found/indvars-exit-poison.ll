; RUN: opt-22 -S -passes=indvars < %s
; @f(poison, 0) makes one trip, and should give 0. The pass returns `0 - %n * %x`, and a product with poison
; is poison. Confirmed by this argument on the output of opt.

define i8 @f(i8 %x, i8 %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %r = phi i8 [ 0, %entry ], [ %less, %loop ]
  %less = sub i8 %r, %x
  %next = add i8 %i, 1
  %done = icmp eq i8 %i, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i8 %r
}
