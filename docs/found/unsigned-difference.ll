; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; @f(-1) should give -7, which is 2^64 - 7. %x is known to be at least 6, but the code takes the signed
; absolute value of %x - 6, and gives 7. So does the code for riscv64. That for x86-64 is right. Confirmed by
; running the code under qemu.

define i64 @f(i64 %a) {
  %x = or i64 %a, 7
  %below = icmp ult i64 %x, 6
  %up = sub i64 6, %x
  %down = sub i64 %x, 6
  %r = select i1 %below, i64 %up, i64 %down
  ret i64 %r
}
