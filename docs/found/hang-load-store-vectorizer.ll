; RUN: opt-22 -S -passes=load-store-vectorizer -mtriple=x86_64 < %s
; The two loads are adjacent, and the address of the second depends on the first. The pass does not finish.
; Confirmed by running the command, which was stopped after five seconds.

define void @f(ptr %p) {
  %p1 = getelementptr i32, ptr %p, i64 1
  %x1 = load i32, ptr %p1
  %zero = and i32 %x1, 0
  %offset = sext i32 %zero to i64
  %p0 = getelementptr i8, ptr %p, i64 %offset
  %x0 = load i32, ptr %p0
  ret void
}
