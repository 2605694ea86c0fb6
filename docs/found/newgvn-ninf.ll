; RUN: opt-22 -S -passes=newgvn < %s
; @f(inf, %p) stores poison, and should give false. The pass replaces %sum by %finite and drops the `ninf`,
; but has already used the flag to fold the comparison to true. Confirmed by running it before and after the
; pass.

define i1 @f(float %x, ptr %p) {
  %finite = fadd ninf float %x, 1.0
  store float %finite, ptr %p
  %sum = fadd float %x, 1.0
  %r = fcmp ult float %sum, 0x7FF0000000000000
  ret i1 %r
}
