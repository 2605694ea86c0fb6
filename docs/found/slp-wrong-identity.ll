; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -mattr=+avx2 < %s
; With %q holding 7 and 7, the first lane should store 7. After the pass it multiplies by 0, and stores 0.
; Confirmed by running it under lli before and after the pass.

define void @f(ptr %p, ptr %q) {
  %x0 = load i32, ptr %q
  %r0 = ashr i32 %x0, 0
  %q1 = getelementptr i32, ptr %q, i64 1
  %x1 = load i32, ptr %q1
  %r1 = mul i32 %x1, 5
  store i32 %r0, ptr %p
  %p1 = getelementptr i32, ptr %p, i64 1
  store i32 %r1, ptr %p1
  ret void
}
