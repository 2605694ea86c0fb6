; RUN: llc-22 -mtriple=x86_64 -O2 < %s
; @f() should give 1. @ones stores its lanes 12 bits apart, and @f reads the second from byte 1, so it gives
; 16. Confirmed by running the code, and under qemu for AArch64 and RISC-V.

define <10 x i12> @ones() {
  ret <10 x i12> splat (i12 1)
}

define i32 @f() {
  %v = call <10 x i12> @ones()
  %lane = extractelement <10 x i12> %v, i64 1
  %r = zext i12 %lane to i32
  ret i32 %r
}
