; RUN: llc-22 -mtriple=aarch64 -O2 -global-isel < %s
; @f(-0.0) should give 0.0, since the two zeros are equal. The code is an `fmin`, which orders them, and gives
; -0.0. Confirmed by running the code under qemu.

define float @f(float %x) {
  %c = fcmp oge float %x, 0.0
  %r = select i1 %c, float 0.0, float %x
  ret float %r
}
