; RUN: opt-22 -S -passes=vector-combine -mtriple=x86_64 -mattr=+avx2 < %s
; With 65536 in every lane of %x and %y, the result should be 0s. The pass writes `or disjoint %x, %y` and
; truncates that. The two share a bit, so it is poison. Confirmed by this argument on the output of opt.

define <4 x i16> @f(<4 x i32> %x, <4 x i32> %y) {
  %a = trunc <4 x i32> %x to <4 x i16>
  %b = trunc <4 x i32> %y to <4 x i16>
  %r = or disjoint <4 x i16> %a, %b
  ret <4 x i16> %r
}
