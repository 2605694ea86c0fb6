; RUN: opt-22 -S -passes=lower-switch < %s
; The cases cover every value, and one of them goes to the default block. The pass leaves an entry for %entry in
; the phi, which is no longer a predecessor, and opt aborts with "PHINode should have one entry for each
; predecessor of its parent basic block!". Confirmed by running the command.

define i8 @f(i1 %c) {
entry:
  switch i1 %c, label %join [
    i1 false, label %join
    i1 true, label %other
  ]
other:
  ret i8 1
join:
  %r = phi i8 [ 0, %entry ], [ 0, %entry ]
  ret i8 %r
}
