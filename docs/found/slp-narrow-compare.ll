; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=aarch64 < %s
; With %q holding 0s and %s holding -1s, each lane should store 0, the lesser once both are zero-extended. The
; pass compares them as signed i32s, and stores -1. Confirmed by running it under lli before and after the
; pass.

define void @f(ptr %p, ptr %q, ptr %s) {
  %x0 = load i32, ptr %q
  %y0 = load i32, ptr %s
  %a0 = zext i32 %x0 to i64
  %b0 = zext i32 %y0 to i64
  %c0 = icmp slt i64 %a0, %b0
  %m0 = select i1 %c0, i64 %a0, i64 %b0
  %r0 = trunc i64 %m0 to i32
  %q1 = getelementptr i32, ptr %q, i64 1
  %x1 = load i32, ptr %q1
  %s1 = getelementptr i32, ptr %s, i64 1
  %y1 = load i32, ptr %s1
  %a1 = zext i32 %x1 to i64
  %b1 = zext i32 %y1 to i64
  %c1 = icmp slt i64 %a1, %b1
  %m1 = select i1 %c1, i64 %a1, i64 %b1
  %r1 = trunc i64 %m1 to i32
  %q2 = getelementptr i32, ptr %q, i64 2
  %x2 = load i32, ptr %q2
  %s2 = getelementptr i32, ptr %s, i64 2
  %y2 = load i32, ptr %s2
  %a2 = zext i32 %x2 to i64
  %b2 = zext i32 %y2 to i64
  %c2 = icmp slt i64 %a2, %b2
  %m2 = select i1 %c2, i64 %a2, i64 %b2
  %r2 = trunc i64 %m2 to i32
  %q3 = getelementptr i32, ptr %q, i64 3
  %x3 = load i32, ptr %q3
  %s3 = getelementptr i32, ptr %s, i64 3
  %y3 = load i32, ptr %s3
  %a3 = zext i32 %x3 to i64
  %b3 = zext i32 %y3 to i64
  %c3 = icmp slt i64 %a3, %b3
  %m3 = select i1 %c3, i64 %a3, i64 %b3
  %r3 = trunc i64 %m3 to i32
  store i32 %r0, ptr %p
  %p1 = getelementptr i32, ptr %p, i64 1
  store i32 %r1, ptr %p1
  %p2 = getelementptr i32, ptr %p, i64 2
  store i32 %r2, ptr %p2
  %p3 = getelementptr i32, ptr %p, i64 3
  store i32 %r3, ptr %p3
  ret void
}
