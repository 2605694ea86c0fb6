declare void @use(i32)

;; right: a loop that counts up to its bound is deleted
define i32 @f(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ult i32 %i, %n
  <<br i1 %again, label %loop, label %done|br i1 false, label %loop, label %done>>
done:
  ret i32 %n
}

;; wrong: the deleted loop never ends for the greatest bound
define i32 @f(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ule i32 %i, %n
  <<br i1 %again, label %loop, label %done|br i1 false, label %loop, label %done>>
done:
  ret i32 %n
}

;; wrong: the deleted loop steps over an odd bound
define i32 @f(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 2
  %again = icmp ne i32 %j, %n
  <<br i1 %again, label %loop, label %done|br i1 false, label %loop, label %done>>
done:
  ret i32 %n
}

;; right: that loop may be deleted if it promises to end
define i32 @f(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 2
  %again = icmp ne i32 %j, %n
  <<br i1 %again, label %loop, label %done, !llvm.loop !0|br i1 false, label %loop, label %done>>
done:
  ret i32 %n
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}

;; wrong: the promise of the first loop says nothing of the second
define i32 @f(i32 noundef %n, i1 noundef %stay) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 2
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %second, !llvm.loop !0
second:
  <<br i1 %stay, label %second, label %done|br label %done>>
done:
  ret i32 %n
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}

;; wrong: an inner loop's promise does not end the loop round it
define i32 @f(i32 noundef %n, i1 noundef %stay) {
entry:
  br label %outer
outer:
  br label %loop
loop:
  %i = phi i32 [ 0, %outer ], [ %j, %loop ]
  %j = add i32 %i, 2
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %latch, !llvm.loop !0
latch:
  <<br i1 %stay, label %outer, label %done|br label %done>>
done:
  ret i32 %n
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}

;; wrong: a loop that may not end gains the promise that it does
define i32 @f(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 2
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done<<|, !llvm.loop !0>>
done:
  ret i32 %n
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}

;; wrong: one arm moves the counter on, and the other moves it back
define i32 @f(i32 noundef %n, i32 noundef %turn) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %on, %forward ], [ 0, %back ]
  %again = icmp ult i32 %i, %n
  <<br i1 %again, label %body, label %done|br i1 false, label %body, label %done>>
body:
  %turns = icmp eq i32 %i, %turn
  br i1 %turns, label %back, label %forward
forward:
  %on = add i32 %i, 1
  br label %loop
back:
  br label %loop
done:
  ret i32 %n
}

;; wrong: the deleted loop makes a call on trip 5,000
define void @f(i32 noundef %n) mustprogress {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %latch ]
  %due = icmp eq i32 %i, 5000
  <<br i1 %due, label %call, label %latch|br i1 false, label %call, label %latch>>
call:
  call void @use(i32 %i)
  br label %latch
latch:
  %j = add i32 %i, 1
  %again = icmp ult i32 %j, %n
  <<br i1 %again, label %loop, label %done|br i1 false, label %loop, label %done>>
done:
  ret void
}

;; wrong: nor does it if every trip of the outer loop goes round the inner one
define i32 @f(i32 noundef %x) {
entry:
  br label %outer
outer:
  br label %loop
loop:
  %i = phi i32 [ 0, %outer ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ult i32 %j, 2
  br i1 %again, label %loop, label %latch, !llvm.loop !0
latch:
  %stay = icmp eq i32 %x, 77
  <<br i1 %stay, label %outer, label %done|br label %done>>
done:
  ret i32 0
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}
!1 = distinct !{!1, !{!"llvm.loop.mustprogress"}}

;; wrong: the outer loop takes over the promise of the inner one
define i32 @f(i32 noundef %x) {
entry:
  br label %outer
outer:
  br label %loop
loop:
  %i = phi i32 [ 0, %outer ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ult i32 %j, 2
  br i1 %again, label %loop, label %latch, !llvm.loop !0
latch:
  %stay = icmp eq i32 %x, 77
  br i1 %stay, label %outer, label %done<<|, !llvm.loop !1>>
done:
  ret i32 0
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}
!1 = distinct !{!1, !{!"llvm.loop.mustprogress"}}

;; right: an inner loop keeps its promise within a loop that has none
define i32 @f(i32 noundef %x) {
entry:
  br label %outer
outer:
  br label %loop
loop:
  %i = phi i32 [ 0, %outer ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ult i32 %j, 2
  br i1 %again, label %loop, label %latch, !llvm.loop !0
latch:
  %stay = icmp eq i32 %x, 77
  br i1 %stay, label %outer, label %done
done:
  %zero = and i32 %x, 0
  ret i32 <<0|%zero>>
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}
!1 = distinct !{!1, !{!"llvm.loop.mustprogress"}}
