; RUN: llc-22 -mtriple=x86_64 -O2 -global-isel < %s
; This should compile at once, but llc does not finish. It is the same with <4 x i32>. Confirmed by running
; the command, which was stopped after three seconds.

define <2 x i8> @f(<2 x i8> %v) {
  %r = call <2 x i8> @llvm.ctpop.v2i8(<2 x i8> %v)
  ret <2 x i8> %r
}
