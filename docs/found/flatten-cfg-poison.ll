; RUN: opt-22 -S -passes=flatten-cfg < %s
; @f(false, poison, %p) never looks at %second, and should return. The pass branches on `and i1 %first, %second`,
; which is poison, so the call is undefined. It joins the branches of `a || b` with `or` in the same way.
; Confirmed by this argument on the output of opt.

define void @f(i1 %first, i1 %second, ptr %p) {
entry:
  br i1 %first, label %test, label %exit
test:
  br i1 %second, label %both, label %exit
both:
  store i8 1, ptr %p
  br label %exit
exit:
  ret void
}
