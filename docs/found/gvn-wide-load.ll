; RUN: opt-22 -S -passes=gvn < %s
; With a poison %x, the result should be 0, since the second byte of @g is never written. The pass returns
; `trunc (lshr %wide, 8)`, and one poison byte makes all of %wide poison. Confirmed by this argument on the
; output of opt.

@g = global i64 0

define i8 @f(i8 %x, ptr %out) {
  store i8 %x, ptr @g
  %wide = load i64, ptr @g
  %p = getelementptr i8, ptr @g, i64 1
  %r = load i8, ptr %p
  store i64 %wide, ptr %out
  ret i8 %r
}
