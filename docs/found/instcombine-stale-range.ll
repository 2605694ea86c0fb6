; RUN: opt-22 -S -passes=instcombine < %s
; @f(0) should give 1. The pass passes %x for %count and keeps `range(i8 8, 0)`. An argument outside its range
; is poison, and so is the result. Confirmed by this argument on the output of opt.

define i8 @f(i8 %x) {
  %count = or i8 %x, 8
  %r = call i8 @llvm.fshl.i8(i8 1, i8 1, i8 range(i8 8, 0) %count)
  ret i8 %r
}
