; RUN: opt-22 -S -passes=instcombine < %s
; The pass makes %v a scalar, with one `extractelement` for each edge from %entry, so opt aborts with "PHI node
; has multiple entries for the same basic block with different incoming values!". Confirmed by running the
; command.

define void @f(<1 x i16> %x) {
entry:
  switch i16 0, label %loop [
    i16 2, label %loop
  ]
loop:
  %v = phi <1 x i16> [ %x, %entry ], [ %x, %entry ], [ %next, %loop ]
  %positive = icmp sgt <1 x i16> %v, zeroinitializer
  %c = extractelement <1 x i1> %positive, i8 0
  %next = add <1 x i16> %v, zeroinitializer
  br i1 %c, label %loop, label %exit
exit:
  ret void
}
