; RUN: llc-22 -mtriple=x86_64 -O2 -global-isel < %s
; With %g as -1, @f should give -1. The code is `movzbl 8(%rsp), %eax` and `retq`, which gives 255. Confirmed
; by running the code.

define signext i16 @f(i16 %a, i16 %b, i8 %c, i8 %d, i16 %e, i16 %f, i8 signext %g) {
  %r = sext i8 %g to i16
  ret i16 %r
}
