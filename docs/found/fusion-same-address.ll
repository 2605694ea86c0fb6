; RUN: opt-22 -S -passes=loop-fusion < %s
; With 5 at %p, @f(%p) should give 5, since every load comes before the first store. The pass fuses the loops,
; and @f gives 0. With -loop-fusion-dependence-analysis=da, it gives 5. Confirmed by running it before and after
; the pass.

define i32 @f(ptr %p) {
entry:
  br label %read
read:
  %i = phi i32 [ 0, %entry ], [ %i.next, %read ]
  %x = load i32, ptr %p
  %i.next = add i32 %i, 1
  %i.more = icmp ult i32 %i.next, 3
  br i1 %i.more, label %read, label %write
write:
  %j = phi i32 [ 0, %read ], [ %j.next, %write ]
  store i32 0, ptr %p
  %j.next = add i32 %j, 1
  %j.more = icmp ult i32 %j.next, 3
  br i1 %j.more, label %write, label %exit
exit:
  ret i32 %x
}
