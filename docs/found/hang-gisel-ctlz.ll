; RUN: llc-22 -mtriple=aarch64 -O2 -global-isel < %s
; This should compile at once, but llc does not finish. Confirmed by running the command, which was stopped
; after four seconds.

define <2 x i3> @f(<2 x i3> %v) {
  %r = call <2 x i3> @llvm.ctlz.v2i3(<2 x i3> %v, i1 false)
  ret <2 x i3> %r
}
