; RUN: opt-22 -S -passes=instcombine < %s
; @f(NaN) should give 255.0. Neither side of the last `select` is a NaN, so its `nnan` holds. The pass takes
; the flag to say that %x is no NaN, compares %raised in its place, and gives 1.0. Confirmed by running it
; before and after the pass.

define float @f(float %x) {
  %above = fcmp ogt float %x, 1.0
  %raised = select i1 %above, float %x, float 1.0
  %over = fcmp ugt float %x, 255.0
  %r = select nnan i1 %over, float 255.0, float %raised
  ret float %r
}
