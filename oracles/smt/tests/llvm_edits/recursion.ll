declare void @keep(ptr)
declare void @use(i32)

;; right: a product gets an accumulator
define i32 @f(i32 noundef %n) {
entry:
  <<%ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %n, -1
  %rest = call i32 @f(i32 %m)
  %r = mul nsw i32 %n, %rest
  ret i32 %r
done:
  ret i32 3|br label %loop
loop:
  %total = phi i32 [ 1, %entry ], [ %r, %more ]
  %i = phi i32 [ %n, %entry ], [ %m, %more ]
  %ends = icmp eq i32 %i, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %i, -1
  %r = mul i32 %i, %total
  br label %loop
done:
  %all = mul i32 3, %total
  ret i32 %all>>
}

;; wrong: the accumulator starts from the wrong number
define i32 @f(i32 noundef %n) {
entry:
  <<%ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %n, -1
  %rest = call i32 @f(i32 %m)
  %r = mul nsw i32 %n, %rest
  ret i32 %r
done:
  ret i32 3|br label %loop
loop:
  %total = phi i32 [ 0, %entry ], [ %r, %more ]
  %i = phi i32 [ %n, %entry ], [ %m, %more ]
  %ends = icmp eq i32 %i, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %i, -1
  %r = mul i32 %i, %total
  br label %loop
done:
  %all = mul i32 3, %total
  ret i32 %all>>
}

;; wrong: the accumulator keeps a flag that was true in another order
define i32 @f(i32 noundef %n) {
entry:
  <<%ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %n, -1
  %rest = call i32 @f(i32 %m)
  %r = mul nsw i32 %n, %rest
  ret i32 %r
done:
  ret i32 3|br label %loop
loop:
  %total = phi i32 [ 1, %entry ], [ %r, %more ]
  %i = phi i32 [ %n, %entry ], [ %m, %more ]
  %ends = icmp eq i32 %i, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %i, -1
  %r = mul nsw i32 %i, %total
  br label %loop
done:
  %all = mul i32 3, %total
  ret i32 %all>>
}

;; wrong: subtraction is not associative
define i32 @f(i32 noundef %n) {
entry:
  <<%ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %n, -1
  %rest = call i32 @f(i32 %m)
  %r = sub nsw i32 %n, %rest
  ret i32 %r
done:
  ret i32 3|br label %loop
loop:
  %total = phi i32 [ 0, %entry ], [ %r, %more ]
  %i = phi i32 [ %n, %entry ], [ %m, %more ]
  %ends = icmp eq i32 %i, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %i, -1
  %r = sub i32 %i, %total
  br label %loop
done:
  %all = sub i32 3, %total
  ret i32 %all>>
}

;; wrong: each call has a slot of its own, which escapes
define void @f(i32 noundef %n) {
entry:
  %s = alloca i32
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ]<<|, [ %m, %more ]>>
  store i32 %i, ptr %s
  call void @keep(ptr %s)
  %ends = icmp eq i32 %i, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %i, -1
  <<call void @f(i32 %m)
  ret void|br label %loop>>
done:
  ret void
}

;; wrong: a call follows the recursive one
define void @f(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ]<<|, [ %m, %more ]>>
  %ends = icmp eq i32 %i, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %i, -1
  <<call void @f(i32 %m)|>>
  call void @use(i32 %i)
  <<ret void|br label %loop>>
done:
  ret void
}

;; wrong: the promise of a loop does not end the recursion round it
define i32 @f(i32 noundef %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ult i32 %j, 2
  br i1 %again, label %loop, label %test, !llvm.loop !0
test:
  %stay = icmp eq i32 %x, 77
  br i1 %stay, label %more, label %done
more:
  <<%r = call i32 @f(i32 %x)|>>
  ret i32 <<%r|0>>
done:
  ret i32 0
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}

;; wrong: each call has a live slot, and the loop's second trip a dead one
define void @f(i32 noundef %n) {
entry:
  %s = alloca [4 x i32]
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ]<<|, [ %m, %more ]>>
  %index = and i32 %i, 3
  %at = getelementptr i32, ptr %s, i32 %index
  store i32 %i, ptr %at
  call void @llvm.lifetime.end.p0(ptr %s)
  %ends = icmp eq i32 %i, 0
  br i1 %ends, label %done, label %more
more:
  %m = add i32 %i, -1
  <<call void @f(i32 %m)
  ret void|br label %loop>>
done:
  ret void
}
