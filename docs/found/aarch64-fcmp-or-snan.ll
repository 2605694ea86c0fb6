; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; With the signalling NaN 0x7FA00000 in %x and 0.0 in %y, the result should be true. The code compares the
; `fminnm` of the two, which is a NaN, and gives false. An `and` of the opposite comparisons becomes an
; `fminnm` too. Confirmed by running the code under qemu.

define i1 @f(float %x, float %y) {
  %a = fcmp olt float %x, 1.0
  %b = fcmp olt float %y, 1.0
  %r = or i1 %a, %b
  ret i1 %r
}
