; RUN: opt-22 -S -passes=gvn < %s
; @f(20, 1) should give 21. The pass returns %unused and keeps the `range` on the call's argument. 20 is
; outside it, so the result is poison. Confirmed by this argument on the output of opt.

define i8 @f(i8 %x, i8 %y) {
  %pair = call { i8, i1 } @llvm.sadd.with.overflow.i8(i8 range(i8 0, 10) %x, i8 %y)
  %unused = extractvalue { i8, i1 } %pair, 0
  %r = add i8 %x, %y
  ret i8 %r
}
