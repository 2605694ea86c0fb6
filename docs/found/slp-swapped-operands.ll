; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -mattr=+avx2 < %s
; With %x at 7, the first lane should store 7. After the pass it computes 0 - %x, and stores -7. Confirmed by
; running it under lli before and after the pass.

define void @f(ptr %p, i32 %x) {
  %r0 = mul i32 1, %x
  %r1 = sub i32 0, 1
  %r2 = mul i32 1, %x
  %r3 = sub i32 0, 1
  store i32 %r0, ptr %p
  %p1 = getelementptr i32, ptr %p, i64 1
  store i32 %r1, ptr %p1
  %p2 = getelementptr i32, ptr %p, i64 2
  store i32 %r2, ptr %p2
  %p3 = getelementptr i32, ptr %p, i64 3
  store i32 %r3, ptr %p3
  ret void
}
