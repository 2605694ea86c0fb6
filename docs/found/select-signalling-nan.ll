; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; For the signalling NaN 0x7FF0000000000001 the comparison is false, so the result should be 0.1. The code is
; an `fminnm`, which gives a quiet NaN. It is the same with -global-isel. Confirmed by running the code under
; qemu.

define double @f(double %x) {
  %c = fcmp olt double %x, 0.1
  %r = select i1 %c, double %x, double 0.1
  ret double %r
}
