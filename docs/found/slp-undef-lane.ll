; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -mattr=+avx2 < %s
; @f(3.0, poison, %p) should give <1.0, undef>. The pass returns the vector of both quotients, which is <1.0,
; poison>, and poison may not stand for `undef`. Confirmed by this argument on the output of opt.

define <2 x float> @f(float %x, float %y, ptr %p) {
  %a = fdiv float %x, 3.0
  %b = fdiv float %y, 5.0
  %r = insertelement <2 x float> undef, float %a, i64 0
  %first = insertelement <2 x float> poison, float %a, i64 0
  %both = insertelement <2 x float> %first, float %b, i64 1
  store <2 x float> %both, ptr %p
  ret <2 x float> %r
}
