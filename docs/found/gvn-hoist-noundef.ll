; RUN: opt-22 -S -passes=gvn-hoist < %s
; @f(false, poison) should give poison. The pass hoists %strict to the entry in place of both calls, and keeps
; its `noundef`, so the call is undefined. Confirmed by this argument on the output of opt.

define float @f(i1 %c, float %x) {
entry:
  br i1 %c, label %a, label %b
a:
  %strict = call noundef float @llvm.fabs.f32(float %x)
  ret float %strict
b:
  %plain = call float @llvm.fabs.f32(float %x)
  ret float %plain
}
