; RUN: llc-22 -mtriple=riscv64 -O2 -global-isel < %s
; @f(-1) should give -1. The code is `li a1, 0` and `ret`, which gives 2^64 - 1. It is the same for `mul i128
; %wide, 1`, and right for an i32 that is extended to i64. Confirmed by running the code under qemu.

define i128 @f(i64 %x) {
  %wide = sext i64 %x to i128
  %r = shl i128 %wide, 0
  ret i128 %r
}
