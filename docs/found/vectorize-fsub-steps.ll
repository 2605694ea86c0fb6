; RUN: opt-22 -S -passes=loop-vectorize -mtriple=x86_64 -mattr=+avx2 < %s
; @f(%p) should store 100, 99, 98 and so on in every other float at %p. After the pass it stores 100, 101, 102:
; the value for a lane subtracts a multiple of the step that is already negated. Every value is exact, so
; `reassoc` does not bear on it. Confirmed by running it before and after the pass.

define void @f(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %x = phi float [ 100.0, %entry ], [ %less, %loop ]
  %twice = mul i64 %i, 2
  %pi = getelementptr float, ptr %p, i64 %twice
  store float %x, ptr %pi
  %less = fsub reassoc float %x, 1.0
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 64
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
