; RUN: opt-22 -S '-passes=simplifycfg<switch-to-lookup>' -mtriple=x86_64 < %s
; @f(7) should give 1. The pass drops the range check, and packs only seven results into an i56. So 7 shifts
; it by 56, which is poison, and the code gives 0. It is the same with -O2. Confirmed by running it before and
; after the pass.

define i8 @f(i3 %x) {
entry:
  switch i3 %x, label %join [
    i3 1, label %one
    i3 2, label %other
    i3 3, label %other
  ]
one:
  br label %join
other:
  br label %join
join:
  %r = phi i8 [ 1, %entry ], [ 5, %one ], [ 0, %other ]
  ret i8 %r
}
