; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; The two zeros are equal, so @f() should give -0.0. It gives 0.0, on RISC-V too. Confirmed by running the
; code of both targets under qemu.

define float @f() {
  %c = fcmp ogt float 0.0, -0.0
  %r = select i1 %c, float 0.0, float -0.0
  ret float %r
}
