; RUN: opt -S -passes='separate-const-offset-from-gep<lower-gep>' -mtriple=aarch64-unknown-linux-gnu < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/199304

@cells = global [16 x i16] zeroinitializer

define void @walk(i64 noundef %from, ptr %out) {
entry:
  br label %loop

loop:
  %round = phi i64 [ 0, %entry ], [ %next, %loop ]
  %i = phi i64 [ %from, %entry ], [ %back, %loop ]
  %ahead = add i64 %i, 5
  %cell = getelementptr i16, ptr @cells, i64 %ahead
  store ptr %cell, ptr %out
  %back = add i64 %i, -1
  %next = add i64 %round, 1
  %more = icmp ult i64 %next, 3
  br i1 %more, label %loop, label %exit

exit:
  ret void
}
