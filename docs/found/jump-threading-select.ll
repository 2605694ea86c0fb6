; RUN: opt-22 -S -passes=jump-threading < %s
; @f(false, poison) should give poison. The pass turns the first `select` into `br i1 %c` with no `freeze`,
; and a branch on poison is undefined. Confirmed by this argument on the output of opt.

define i8 @f(i1 %skip, i1 %c) {
entry:
  br i1 %skip, label %join, label %choose
choose:
  %bit = select i1 %c, i8 1, i8 0
  br label %join
join:
  %x = phi i8 [ 0, %entry ], [ %bit, %choose ]
  %zero = icmp eq i8 %x, 0
  %r = select i1 %zero, i8 3, i8 5
  ret i8 %r
}
