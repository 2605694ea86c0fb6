; RUN: llc-22 -mtriple=x86_64 -O2 < %s
; This should compile, but llc aborts with "Cannot select" on a comparison of i128s. It does so for AArch64
; too. Confirmed by running the command.

define fp128 @f(fp128 %x, fp128 %y) {
  %r = call fp128 @llvm.minimum.f128(fp128 %x, fp128 %y)
  ret fp128 %r
}
