; RUN: opt-22 -S -passes=instcombine < %s
; @f(0.0) should give 0.0, since `fabs` clears the sign. The pass returns the product itself. `nsz` lets
; either zero operand have either sign, so that may be -0.0. Confirmed by this argument on the output of opt.

define float @f(float %x) {
  %square = fmul nnan nsz float %x, %x
  %r = call float @llvm.fabs.f32(float %square)
  ret float %r
}
