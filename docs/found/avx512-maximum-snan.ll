; RUN: llc-22 -mtriple=x86_64 -O2 -mattr=+avx512dq < %s
; With %n at 0 and the signalling NaN 0x7FA00000 in %x, the result should be a NaN. `vfpclassss` tests only
; for a quiet one, so it is 0.0. Confirmed by running the code.

define float @f(i32 %n, float %x) {
  %a = sitofp i32 %n to float
  %r = call float @llvm.maximum.f32(float %a, float %x)
  ret float %r
}
