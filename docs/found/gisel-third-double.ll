; RUN: llc-22 -mtriple=x86_64 -O2 -global-isel < %s
; The third result, which is returned on the x87 stack, should be 3.0. GlobalISel copies it there from an SSE
; register, which no instruction does. The code leaves it in %xmm2 and pushes `fldz`, so it is 0.0. With {
; float 1.0, float 0.0, float 1.0 }, llc crashes in the X86 FP Stackifier. Confirmed by running the code.

define { double, double, double } @f() {
  ret { double, double, double } { double 1.0, double 2.0, double 3.0 }
}
