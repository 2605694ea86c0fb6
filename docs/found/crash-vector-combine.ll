; RUN: opt-22 -S -passes=vector-combine -mtriple=x86_64 -mattr=+avx2 < %s
; The pass makes one call on a shuffle of %x and %y, whose types differ, so opt aborts with "Invalid
; shufflevector operands!". Confirmed by running the command.

define <4 x i32> @f(<2 x double> %x, <2 x float> %y) {
  %a = call <2 x i32> @llvm.fptoui.sat.v2i32.v2f64(<2 x double> %x)
  %b = call <2 x i32> @llvm.fptoui.sat.v2i32.v2f32(<2 x float> %y)
  %r = shufflevector <2 x i32> %a, <2 x i32> %b, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  ret <4 x i32> %r
}
