; RUN: opt-22 -S -passes=loop-interchange < %s
; @f(0) never enters the inner loop, and should return. The pass makes that loop the outer one and leaves its
; guard inside, so %j counts up from 0 until it overflows, and the call hangs. Confirmed by running it on the
; host before and after the pass.

@a = global [8 x [8 x i32]] zeroinitializer

define void @f(i64 %n) {
entry:
  %any = icmp ne i64 %n, 0
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  br i1 %any, label %inner, label %latch
inner:
  %j = phi i64 [ 0, %outer ], [ %j.next, %inner ]
  %p = getelementptr [8 x [8 x i32]], ptr @a, i64 0, i64 %j, i64 %i
  store i32 1, ptr %p
  %j.next = add nuw i64 %j, 1
  %j.done = icmp eq i64 %j.next, %n
  br i1 %j.done, label %latch, label %inner
latch:
  %i.next = add i64 %i, 1
  %i.done = icmp eq i64 %i.next, 8
  br i1 %i.done, label %exit, label %outer
exit:
  ret void
}
