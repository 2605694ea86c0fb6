; RUN: opt-22 -S -passes=instcombine < %s
; For -3.4028235e38 the sum is finite as a double, so the result should be -inf. The pass writes one `fadd
; ninf float`, whose result is infinite, and so poison. Confirmed by this argument on the output of opt.

define float @f(float %x) {
  %wide = fpext float %x to double
  %sum = fadd ninf double %wide, 0xC7EFFFFFE0000000
  %narrow = fptrunc double %sum to float
  ret float %narrow
}
