; RUN: opt-22 -S -passes=fix-irreducible < %s
; @f(false, false, false) reaches %a from %b, and should give 7. The pass moves all of %p to a new guard block,
; but %b still branches straight to %a, so the result is the 1 of the entry. After a trip from %a to %b, it is
; poison. Confirmed by running it on the host before and after the pass.

define i32 @f(i1 %c, i1 %d, i1 %e) {
entry:
  br i1 %c, label %a, label %b
a:
  %p = phi i32 [ 1, %entry ], [ 7, %b ]
  br i1 %d, label %b, label %exit
b:
  br i1 %e, label %b, label %a
exit:
  ret i32 %p
}
