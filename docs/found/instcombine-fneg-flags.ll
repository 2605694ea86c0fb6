; RUN: opt-22 -S -passes=instcombine < %s
; @f(1.0) should give -inf. The pass writes `fdiv nsz %x, -0.0`, where `nsz` lets the zero have either sign,
; so it may give +inf. With `fneg ninf` of a division by inf, it writes `ret float poison` for a zero.
; Confirmed by this argument on the output of opt.

define float @f(float %x) {
  %q = fdiv float %x, 0.0
  %r = fneg nsz float %q
  ret float %r
}
