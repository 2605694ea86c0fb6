; RUN: opt-22 -S -passes=instcombine < %s
; @f(-0.0) should give -0.0, which is not less than 0.0. The pass selects before it extends, on `fcmp ole`, and
; gives 0.0. Confirmed by running it under lli before and after the pass.

define double @f(float %x) {
  %c = fcmp olt float %x, 0.0
  %wide = fpext float %x to double
  %r = select i1 %c, double 0.0, double %wide
  ret double %r
}
