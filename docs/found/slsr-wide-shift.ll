; RUN: opt-22 -S -passes=slsr < %s
; @f(1, 1, %p) stores poison, and should give 3. The pass takes %shifted for 0, and computes the result as
; `%first + 2 * %y`. A shift by the width is poison, and so is the result. Confirmed by this argument on the
; output of opt.

define i8 @f(i8 %x, i8 %y, ptr %p) {
  %shifted = shl i8 %y, 8
  %first = add i8 %x, %shifted
  store i8 %first, ptr %p
  %twice = shl i8 %y, 1
  %r = add i8 %x, %twice
  ret i8 %r
}
