; RUN: opt-22 -S -passes=newgvn < %s
; %next is always %a. The pass does not finish. Confirmed by running the command, which was stopped after five
; seconds.

define i8 @f(i8 %x, i1 %again) {
entry:
  br label %loop
loop:
  %a = phi i8 [ %x, %entry ], [ %next, %loop ]
  %not = xor i8 %a, -1
  %zero = and i8 %not, %a
  %next = sub i8 %a, %zero
  br i1 %again, label %loop, label %exit
exit:
  ret i8 %next
}
