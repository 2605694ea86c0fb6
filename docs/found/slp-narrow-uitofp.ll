; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -mattr=+avx2 < %s
; With %q holding -1s, each lane should store 2^64. The pass extends only to i32, and stores 2^32. Confirmed
; by running it under lli before and after the pass.

define void @f(ptr %p, ptr %q) {
  %x0 = load i8, ptr %q
  %w0 = sext i8 %x0 to i64
  %r0 = uitofp i64 %w0 to float
  %q1 = getelementptr i8, ptr %q, i64 1
  %x1 = load i8, ptr %q1
  %w1 = sext i8 %x1 to i64
  %r1 = uitofp i64 %w1 to float
  %q2 = getelementptr i8, ptr %q, i64 2
  %x2 = load i8, ptr %q2
  %w2 = sext i8 %x2 to i64
  %r2 = uitofp i64 %w2 to float
  %q3 = getelementptr i8, ptr %q, i64 3
  %x3 = load i8, ptr %q3
  %w3 = sext i8 %x3 to i64
  %r3 = uitofp i64 %w3 to float
  store float %r0, ptr %p
  %p1 = getelementptr float, ptr %p, i64 1
  store float %r1, ptr %p1
  %p2 = getelementptr float, ptr %p, i64 2
  store float %r2, ptr %p2
  %p3 = getelementptr float, ptr %p, i64 3
  store float %r3, ptr %p3
  ret void
}
