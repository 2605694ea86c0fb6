; RUN: opt -S -passes=licm < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/200344

define i32 @count(i32 %from) {
entry:
  br label %loop

loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %ahead = add nsw i32 %i, 4
  %more = icmp slt i32 %ahead, 12
  br i1 %more, label %loop, label %exit

exit:
  ret i32 %i
}
