; RUN: llc-22 -mtriple=aarch64 -O0 < %s
; @f(0) should give 1. The code has `adds w8, w0, #1` and `cset w8, lt`, where the condition should be `gt`,
; so it gives 0. Confirmed by running the code under qemu.

define i32 @f(i32 %x) {
  %minus = mul nsw i32 %x, -1
  %c = icmp slt i32 %minus, 1
  %one = zext i1 %c to i32
  %r = select i1 %c, i32 %one, i32 7
  ret i32 %r
}
