; RUN: opt-22 -S -passes=early-cse < %s
; @f(-1, 0, %p) stores poison, and should give -1. The pass takes both `select`s for one maximum, returns
; %first and keeps the `samesign` of its condition, so the result is poison. Confirmed by this argument on the
; output of opt.

define i8 @f(i8 %x, i8 %y, ptr %p) {
  %above = icmp samesign ugt i8 %x, %y
  %first = select i1 %above, i8 %x, i8 %y
  store i8 %first, ptr %p
  %below = icmp ugt i8 %y, %x
  %second = select i1 %below, i8 %y, i8 %x
  ret i8 %second
}
