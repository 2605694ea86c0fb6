; RUN: llc-22 -mtriple=x86_64 -O2 < %s
; This should compile, but llc aborts with "Cannot select" on a comparison of i80s. It does so for a plain
; `llvm.minimum.f80` too. Confirmed by running the command.

define x86_fp80 @f(<2 x x86_fp80> %v) {
  %r = call x86_fp80 @llvm.vector.reduce.fminimum.v2f80(<2 x x86_fp80> %v)
  ret x86_fp80 %r
}
