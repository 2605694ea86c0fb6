; RUN: opt-22 -S -passes=tailcallelim < %s
; @f(3) should give 0, since every product is 0. The pass multiplies the sixes first, with `nsw`. 216
; overflows an i8, so the result is poison. Confirmed by this argument on the output of opt.

define i8 @f(i8 %n) {
entry:
  %done = icmp eq i8 %n, 0
  br i1 %done, label %base, label %step
base:
  ret i8 0
step:
  %less = sub i8 %n, 1
  %rest = call i8 @f(i8 %less)
  %r = mul nsw i8 %rest, 6
  ret i8 %r
}
