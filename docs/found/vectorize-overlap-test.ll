; RUN: opt-22 -S -passes=loop-vectorize -force-vector-width=2 -force-vector-interleave=1 < %s
; With 64 elements at %p, a poison %q and %k at -1, the loop never uses %q, and should return. The pass
; branches on `%q - %p <u 8` before the loop, and a branch on poison is undefined. Confirmed by this argument
; on the output of opt.

define void @f(ptr %p, ptr %q, i64 %k) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %pi = getelementptr i32, ptr %p, i64 %i
  %x = load i32, ptr %pi
  %c = icmp eq i64 %i, %k
  br i1 %c, label %copy, label %latch
copy:
  %qi = getelementptr i32, ptr %q, i64 %i
  store i32 %x, ptr %qi
  br label %latch
latch:
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 64
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
