; RUN: llc-22 -mtriple=aarch64 -O2 -global-isel < %s
; @f(5) should give -6. The rotation is lowered to a `disjoint` `or` of %x and %x, so the code is `uxtb w8,
; w0` and `eon w0, w8, w0`, which gives -1. Confirmed by running the code under qemu.

define i8 @f(i8 %x) {
  %same = call i8 @llvm.fshl.i8(i8 %x, i8 %x, i8 8)
  %r = xor i8 %same, -1
  ret i8 %r
}
