; RUN: llc-22 -mtriple=x86_64 -O2 < %s
; This should compile, but llc dies of a trap in instruction selection. It compiles with <4 x float>.
; Confirmed by running the command.

define <2 x float> @f(<2 x float> %v) {
  %r = call <2 x float> @llvm.canonicalize.v2f32(<2 x float> %v)
  ret <2 x float> %r
}
