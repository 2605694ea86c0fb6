; RUN: opt-22 -S -passes='loop-mssa(simple-loop-unswitch<nontrivial>)' < %s
; If @g exits, @f(null) and @h(poison) should exit too. The pass copies each condition to before the loop, and
; so above the call. @f then loads from null, and @h branches on poison. Confirmed for @f by running it on the
; host before and after the pass, and for @h by this argument on the output of opt.

declare void @g() memory(inaccessiblemem: readwrite)

define void @f(ptr %p) {
entry:
  br label %loop
loop:
  call void @g()
  %x = load i8, ptr %p
  %zero = icmp eq i8 %x, 0
  br i1 %zero, label %latch, label %change
change:
  store i8 0, ptr %p
  br label %latch
latch:
  br label %loop
}

define void @h(i8 %x) {
entry:
  br label %loop
loop:
  call void @g()
  %zero = icmp eq i8 %x, 0
  br i1 %zero, label %exit, label %latch
latch:
  br label %loop
exit:
  ret void
}
