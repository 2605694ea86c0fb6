; RUN: llc-22 -mtriple=aarch64 -O2 -global-isel < %s
; This should compile at once, but the legalizer does not finish. Confirmed by running the command, which was
; stopped after five seconds.

define <8 x i3> @f(<3 x i8> %v) {
  %r = bitcast <3 x i8> %v to <8 x i3>
  ret <8 x i3> %r
}
