; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; This should compile, but llc overwrites its own stack, and dies of a segmentation fault. Confirmed by
; running the command.

define <3 x i32> @f(float %a, float %b, float %c, <5 x i64> %d, <3 x float> %v) {
  %r = bitcast <3 x float> %v to <3 x i32>
  ret <3 x i32> %r
}
