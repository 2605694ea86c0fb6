; RUN: opt-22 -S -passes=nary-reassociate < %s
; @f(20, 30, 40, %p) stores poison, and should give 20. The pass computes the result as the minimum of %least
; and %z, and keeps the `range` on the argument of %least, so the result is poison. Confirmed by this argument
; on the output of opt.

define i8 @f(i8 %x, i8 %y, i8 %z, ptr %p) {
  %least = call i8 @llvm.umin.i8(i8 range(i8 0, 10) %x, i8 %y)
  store i8 %least, ptr %p
  %first = call i8 @llvm.umin.i8(i8 %x, i8 %z)
  %r = call i8 @llvm.umin.i8(i8 %first, i8 %y)
  ret i8 %r
}
