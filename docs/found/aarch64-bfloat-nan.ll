; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; The NaN 0x7FFFFFFFFC000000 should give a NaN. The code rounds its bits as if it were a number, which carries
; into the sign, and gives -0.0. Confirmed by running the code under qemu.

define bfloat @f(double %x) {
  %r = fptrunc double %x to bfloat
  ret bfloat %r
}
