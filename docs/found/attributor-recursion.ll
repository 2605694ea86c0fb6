; RUN: opt-22 -S -passes=attributor < %s
; @f(3, 0) should give 0. After the pass it gives 2, the argument of its first recursive call. Confirmed by
; running it under lli before and after the pass.

define i8 @f(i8 %a, i8 %b) {
entry:
  %done = icmp eq i8 %a, 0
  br i1 %done, label %base, label %step
base:
  ret i8 %b
step:
  %less = sub i8 %a, 1
  %r = call i8 @f(i8 %less, i8 %less)
  ret i8 %r
}
