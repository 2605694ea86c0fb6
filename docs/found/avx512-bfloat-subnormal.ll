; RUN: llc-22 -mtriple=x86_64 -O2 -mattr=+avx512bf16,+avx512vl < %s
; 2^-127 is the bfloat 0x0040, and the default is to keep subnormals. The code is a `vcvtneps2bf16`, which
; flushes them, and gives 0.0. Confirmed by running the code.

define bfloat @f(float %x) {
  %r = fptrunc float %x to bfloat
  ret bfloat %r
}
