; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -mattr=+avx2 < %s
; With %q[3] at 1, the last lane should store 0. The pass writes an `add nuw` of <1, 1, 1, -1>, and 1 +
; 0xFFFFFFFF wraps, so it stores poison. Confirmed by this argument on the output of opt.

define void @f(ptr %p, ptr %q) {
  %x0 = load i32, ptr %q
  %r0 = add nuw i32 %x0, 1
  %q1 = getelementptr i32, ptr %q, i64 1
  %x1 = load i32, ptr %q1
  %r1 = add nuw i32 %x1, 1
  %q2 = getelementptr i32, ptr %q, i64 2
  %x2 = load i32, ptr %q2
  %r2 = add nuw i32 %x2, 1
  %q3 = getelementptr i32, ptr %q, i64 3
  %x3 = load i32, ptr %q3
  %r3 = sub nuw i32 %x3, 1
  store i32 %r0, ptr %p
  %p1 = getelementptr i32, ptr %p, i64 1
  store i32 %r1, ptr %p1
  %p2 = getelementptr i32, ptr %p, i64 2
  store i32 %r2, ptr %p2
  %p3 = getelementptr i32, ptr %p, i64 3
  store i32 %r3, ptr %p3
  ret void
}
