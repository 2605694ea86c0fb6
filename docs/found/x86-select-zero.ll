; RUN: llc-22 -mtriple=x86_64 -O2 < %s
; @f(-0.0) should give -0.0, since the two zeros are equal. The code is a `maxss`, which takes the other
; operand on a tie, and gives 0.0. Confirmed by running the code.

define float @f(float %x) {
  %c = fcmp nnan oge float %x, 0.0
  %r = select i1 %c, float %x, float 0.0
  ret float %r
}
