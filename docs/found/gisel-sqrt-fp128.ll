; RUN: llc-22 -mtriple=aarch64 -O2 -global-isel < %s
; The root of 0.5 should have the bits 0x3FFE6A09E667F3BCC908B2FB1366EA95. It is folded as a double, and has
; the bits 0x3FFE6A09E667F3BCD000000000000000. Confirmed by running the code under qemu.

define fp128 @f() {
  %r = call fp128 @llvm.sqrt.f128(fp128 0xL00000000000000003FFE000000000000)
  ret fp128 %r
}
