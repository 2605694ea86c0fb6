; RUN: opt-22 -S -passes=instcombine < %s
; @f(0) should give 8. The pass returns the `cttz` alone and keeps the `range` on its argument, so the result is
; poison. It would drop a `range` on the result, and the cause is that of nary-reassociate-range.ll. Confirmed
; by this argument on the output of opt.

define i8 @f(i8 %x) {
  %count = call i8 @llvm.cttz.i8(i8 range(i8 1, 0) %x, i1 true)
  %zero = icmp eq i8 %x, 0
  %r = select i1 %zero, i8 8, i8 %count
  ret i8 %r
}
