; RUN: opt-22 -S -passes=ipsccp < %s
; @f(-1) should give 1. After the pass, @f always gives 0. Confirmed by running it under lli before and after
; the pass.

define internal i8 @g(i8 %n, i8 %a, i8 %b) {
entry:
  %low = and i8 %n, 3
  %done = icmp eq i8 %n, 0
  br i1 %done, label %base, label %loop
base:
  ret i8 0
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %next = sub i8 %i, 2
  %end = icmp uge i8 0, %next
  br i1 %end, label %step, label %loop
step:
  %less = sub i8 %low, 1
  %rest = call i8 @g(i8 %less, i8 %b, i8 1)
  %sum = add i8 %a, %rest
  ret i8 %sum
}

define i8 @f(i8 %n) {
  %r = call i8 @g(i8 %n, i8 0, i8 0)
  ret i8 %r
}
