; RUN: llc-22 -mtriple=x86_64 -O2 < %s
; @f(1042284545) should give 1044381696. The code first converts to float, which gives 1042284544. That is a
; tie for `__truncsfbf2`, which rounds it to even, and gives 1040187392. Confirmed by running the code with a
; stand-in for that function, and with -mattr=+avx512bf16,+avx512vl, which needs none.

define bfloat @f(i32 %x) {
  %r = sitofp i32 %x to bfloat
  ret bfloat %r
}
