; RUN: opt-22 -S -passes=simplifycfg < %s
; @f(8, poison) should give `undef`. The pass leaves only `ret i8 %y`, which gives poison, and poison may not
; stand for `undef`. Confirmed by this argument on the output of opt.

define i8 @f(i8 %x, i8 %y) {
entry:
  switch i8 %x, label %other [
    i8 8, label %eight
  ]
other:
  %unused = phi i8 [ 0, %entry ]
  ret i8 %y
eight:
  ret i8 undef
}
