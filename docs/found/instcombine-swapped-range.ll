; RUN: opt-22 -S -passes=instcombine < %s
; @f(0) should give 0. The pass swaps the arguments and leaves `range(i8 -9, 1)` on the second, which is now 7.
; An argument outside its range is poison, and so is the result. Confirmed by this argument on the output of
; opt.

define i8 @f(i8 %x) {
  %r = call i8 @llvm.smin.i8(i8 7, i8 range(i8 -9, 1) %x)
  ret i8 %r
}
