; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -mattr=+avx2 < %s
; The second lane only copies %q[1], so the signalling NaN 0x7FA00000 there should be stored as it is. The
; pass adds <1.0, -0.0> to both lanes, and stores 0x7FE00000. Confirmed by running it before and after the
; pass.

define void @f(ptr %p, ptr %q) {
  %x0 = load float, ptr %q
  %r0 = fadd float %x0, 1.0
  %q1 = getelementptr float, ptr %q, i64 1
  %r1 = load float, ptr %q1
  store float %r0, ptr %p
  %p1 = getelementptr float, ptr %p, i64 1
  store float %r1, ptr %p1
  ret void
}
