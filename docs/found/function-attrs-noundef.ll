; RUN: opt-22 -S -passes=function-attrs < %s
; 9 is outside the `range` on the call, so @f() should give poison. The pass marks the result of @nine `noundef`,
; and then that of @f, which makes @f() undefined. Confirmed by this argument on the output of opt.

define i8 @nine() {
  ret i8 9
}

define i8 @f() {
  %r = call range(i8 0, 4) i8 @nine()
  ret i8 %r
}
