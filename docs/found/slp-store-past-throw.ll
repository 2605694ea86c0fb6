; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 < %s
; If @may_throw unwinds, the caller that catches the exception should find 1 and 2 at %p. The pass makes all
; four stores after the call, so it finds what was there before. `clang-22 -O2` does the same to this function
; in C++, with `int *__restrict p`. Confirmed by running it before and after the pass, with a caller in C++.

declare void @may_throw()

define void @f(ptr noalias %p) {
  %p1 = getelementptr i32, ptr %p, i64 1
  %p2 = getelementptr i32, ptr %p, i64 2
  %p3 = getelementptr i32, ptr %p, i64 3
  store i32 1, ptr %p
  store i32 2, ptr %p1
  call void @may_throw()
  store i32 3, ptr %p2
  store i32 4, ptr %p3
  ret void
}
