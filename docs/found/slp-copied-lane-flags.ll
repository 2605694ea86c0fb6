; RUN: opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -mattr=+avx2 < %s
; The last lane only copies %q[3], so a NaN there should be stored. The pass writes one `fmul nnan` of all
; four lanes by <2.0, 2.0, 2.0, 1.0>, and `nnan` makes a NaN operand give poison. Confirmed by this argument
; on the output of opt.

define void @f(ptr %p, ptr %q) {
  %x0 = load float, ptr %q
  %r0 = fmul nnan float %x0, 2.0
  %q1 = getelementptr float, ptr %q, i64 1
  %x1 = load float, ptr %q1
  %r1 = fmul nnan float %x1, 2.0
  %q2 = getelementptr float, ptr %q, i64 2
  %x2 = load float, ptr %q2
  %r2 = fmul nnan float %x2, 2.0
  %q3 = getelementptr float, ptr %q, i64 3
  %r3 = load float, ptr %q3
  store float %r0, ptr %p
  %p1 = getelementptr float, ptr %p, i64 1
  store float %r1, ptr %p1
  %p2 = getelementptr float, ptr %p, i64 2
  store float %r2, ptr %p2
  %p3 = getelementptr float, ptr %p, i64 3
  store float %r3, ptr %p3
  ret void
}
