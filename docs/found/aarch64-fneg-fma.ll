; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; @f(0.0, 0.0, -0.0) should give -0.0. The code is an `fnmadd`, which negates the product and the addend
; before it adds them, and gives 0.0. Confirmed by running the code under qemu.

define float @f(float %x, float %y, float %z) {
  %sum = call float @llvm.fma.f32(float %x, float %y, float %z)
  %r = fneg float %sum
  ret float %r
}
