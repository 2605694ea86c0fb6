; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -mattr=+avx2 < %s
; @f(<0, 0, 1, 0>) should give 1. The pass writes a `vector.reduce.smax` of <4 x i1>, in which true is -1, so
; it gives 0. Confirmed by running it under lli before and after the pass.

define i8 @f(<4 x i32> %v) {
  %x0 = extractelement <4 x i32> %v, i64 0
  %c0 = icmp ne i32 %x0, 0
  %z0 = zext i1 %c0 to i8
  %x1 = extractelement <4 x i32> %v, i64 1
  %c1 = icmp ne i32 %x1, 0
  %z1 = zext i1 %c1 to i8
  %x2 = extractelement <4 x i32> %v, i64 2
  %c2 = icmp ne i32 %x2, 0
  %z2 = zext i1 %c2 to i8
  %x3 = extractelement <4 x i32> %v, i64 3
  %c3 = icmp ne i32 %x3, 0
  %z3 = zext i1 %c3 to i8
  %g1 = icmp sgt i8 %z0, %z1
  %m1 = select i1 %g1, i8 %z0, i8 %z1
  %g2 = icmp sgt i8 %m1, %z2
  %m2 = select i1 %g2, i8 %m1, i8 %z2
  %g3 = icmp sgt i8 %m2, %z3
  %m3 = select i1 %g3, i8 %m2, i8 %z3
  ret i8 %m3
}
