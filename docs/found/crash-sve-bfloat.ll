; RUN: llc-22 -mtriple=aarch64 -O2 -mattr=+sve2 -aarch64-sve-vector-bits-min=256 < %s
; This should compile, but llc aborts with "Cannot select" for an FP_ROUND_MERGE_PASSTHRU. It compiles without
; the least vector length. Confirmed by running the command.

define <2 x bfloat> @f(<2 x double> %v) {
  %r = fptrunc <2 x double> %v to <2 x bfloat>
  ret <2 x bfloat> %r
}
