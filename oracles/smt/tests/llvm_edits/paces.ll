declare void @use(i32)

;; right: a loop is unrolled, with a remainder
define void @f(i32 noundef %n) {
entry:
  %any = icmp ne i32 %n, 0
  br i1 %any, label %start, label %done
<<start:
  br label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %j = add nuw i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done|start:
  %even = and i32 %n, -2
  %short = icmp ult i32 %n, 2
  br i1 %short, label %last, label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %next = add nuw i32 %i, 1
  %late = icmp eq i32 %i, 5000
  %spoilt = select i1 %late, i32 %i, i32 %next
  call void @use(i32 %next)
  %j = add nuw i32 %i, 2
  %again = icmp ne i32 %j, %even
  br i1 %again, label %loop, label %rest
rest:
  %odd = and i32 %n, 1
  %has = icmp ne i32 %odd, 0
  br i1 %has, label %last, label %done
last:
  %k = phi i32 [ 0, %start ], [ %j, %rest ]
  call void @use(i32 %k)
  br label %done>>
done:
  ret void
}

;; wrong: the remainder tests the wrong bit
define void @f(i32 noundef %n) {
entry:
  %any = icmp ne i32 %n, 0
  br i1 %any, label %start, label %done
<<start:
  br label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %j = add nuw i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done|start:
  %even = and i32 %n, -2
  %short = icmp ult i32 %n, 2
  br i1 %short, label %last, label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %next = add nuw i32 %i, 1
  %late = icmp eq i32 %i, 5000
  %spoilt = select i1 %late, i32 %i, i32 %next
  call void @use(i32 %next)
  %j = add nuw i32 %i, 2
  %again = icmp ne i32 %j, %even
  br i1 %again, label %loop, label %rest
rest:
  %odd = and i32 %n, 2
  %has = icmp ne i32 %odd, 0
  br i1 %has, label %last, label %done
last:
  %k = phi i32 [ 0, %start ], [ %j, %rest ]
  call void @use(i32 %k)
  br label %done>>
done:
  ret void
}

;; wrong: the unrolled loop runs when there is only one trip to make
define void @f(i32 noundef %n) {
entry:
  %any = icmp ne i32 %n, 0
  br i1 %any, label %start, label %done
<<start:
  br label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %j = add nuw i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done|start:
  %even = and i32 %n, -2
  %short = icmp ult i32 %n, 1
  br i1 %short, label %last, label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %next = add nuw i32 %i, 1
  %late = icmp eq i32 %i, 5000
  %spoilt = select i1 %late, i32 %i, i32 %next
  call void @use(i32 %next)
  %j = add nuw i32 %i, 2
  %again = icmp ne i32 %j, %even
  br i1 %again, label %loop, label %rest
rest:
  %odd = and i32 %n, 1
  %has = icmp ne i32 %odd, 0
  br i1 %has, label %last, label %done
last:
  %k = phi i32 [ 0, %start ], [ %j, %rest ]
  call void @use(i32 %k)
  br label %done>>
done:
  ret void
}

;; wrong: the unrolled loop drops the high bits of its count
define void @f(i32 noundef %n) {
entry:
  %any = icmp ne i32 %n, 0
  br i1 %any, label %start, label %done
<<start:
  br label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %j = add nuw i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done|start:
  %even = and i32 %n, 65534
  %short = icmp ult i32 %n, 2
  br i1 %short, label %last, label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %next = add nuw i32 %i, 1
  %late = icmp eq i32 %i, 5000
  %spoilt = select i1 %late, i32 %i, i32 %next
  call void @use(i32 %next)
  %j = add nuw i32 %i, 2
  %again = icmp ne i32 %j, %even
  br i1 %again, label %loop, label %rest
rest:
  %odd = and i32 %n, 1
  %has = icmp ne i32 %odd, 0
  br i1 %has, label %last, label %done
last:
  %k = phi i32 [ 0, %start ], [ %j, %rest ]
  call void @use(i32 %k)
  br label %done>>
done:
  ret void
}

;; wrong: the second copy differs only on trip 5,000
define void @f(i32 noundef %n) {
entry:
  %any = icmp ne i32 %n, 0
  br i1 %any, label %start, label %done
<<start:
  br label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %j = add nuw i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done|start:
  %even = and i32 %n, -2
  %short = icmp ult i32 %n, 2
  br i1 %short, label %last, label %loop
loop:
  %i = phi i32 [ 0, %start ], [ %j, %loop ]
  call void @use(i32 %i)
  %next = add nuw i32 %i, 1
  %late = icmp eq i32 %i, 5000
  %spoilt = select i1 %late, i32 %i, i32 %next
  call void @use(i32 %spoilt)
  %j = add nuw i32 %i, 2
  %again = icmp ne i32 %j, %even
  br i1 %again, label %loop, label %rest
rest:
  %odd = and i32 %n, 1
  %has = icmp ne i32 %odd, 0
  br i1 %has, label %last, label %done
last:
  %k = phi i32 [ 0, %start ], [ %j, %rest ]
  call void @use(i32 %k)
  br label %done>>
done:
  ret void
}

;; right: a sum is vectorized
define i32 @f(ptr noundef %p, i64 noundef %n) {
entry:
  %any = icmp ne i64 %n, 0
  br i1 %any, label %start, label %done
start:
  <<br label %loop|%short = icmp ult i64 %n, 4
  %whole = and i64 %n, -4
  br i1 %short, label %loop, label %wide
wide:
  %w = phi i64 [ 0, %start ], [ %x, %wide ]
  %sums = phi <4 x i32> [ zeroinitializer, %start ], [ %more, %wide ]
  %from = getelementptr i32, ptr %p, i64 %w
  %lanes = load <4 x i32>, ptr %from, align 1
  %more = add <4 x i32> %sums, %lanes
  %x = add nuw i64 %w, 4
  %on = icmp ne i64 %x, %whole
  br i1 %on, label %wide, label %middle
middle:
  %total = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %more)
  %all = icmp eq i64 %whole, %n
  br i1 %all, label %done, label %loop>>
loop:
  %i = phi i64 [ 0, %start ], [ %j, %loop ]<<|, [ %whole, %middle ]>>
  %sum = phi i32 [ 0, %start ], [ %new, %loop ]<<|, [ %total, %middle ]>>
  %at = getelementptr i32, ptr %p, i64 %i
  %item = load i32, ptr %at, align 1
  %new = add i32 %sum, %item
  %j = add nuw i64 %i, 1
  %again = icmp ne i64 %j, %n
  br i1 %again, label %loop, label %done
done:
  %r = phi i32 [ 0, %entry ], [ %new, %loop ]<<|, [ %total, %middle ]>>
  ret i32 %r
}

;; wrong: one lane does not start from zero
define i32 @f(ptr noundef %p, i64 noundef %n) {
entry:
  %any = icmp ne i64 %n, 0
  br i1 %any, label %start, label %done
start:
  <<br label %loop|%short = icmp ult i64 %n, 4
  %whole = and i64 %n, -4
  br i1 %short, label %loop, label %wide
wide:
  %w = phi i64 [ 0, %start ], [ %x, %wide ]
  %sums = phi <4 x i32> [ <i32 0, i32 0, i32 1, i32 0> , %start ], [ %more, %wide ]
  %from = getelementptr i32, ptr %p, i64 %w
  %lanes = load <4 x i32>, ptr %from, align 1
  %more = add <4 x i32> %sums, %lanes
  %x = add nuw i64 %w, 4
  %on = icmp ne i64 %x, %whole
  br i1 %on, label %wide, label %middle
middle:
  %total = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %more)
  %all = icmp eq i64 %whole, %n
  br i1 %all, label %done, label %loop>>
loop:
  %i = phi i64 [ 0, %start ], [ %j, %loop ]<<|, [ %whole, %middle ]>>
  %sum = phi i32 [ 0, %start ], [ %new, %loop ]<<|, [ %total, %middle ]>>
  %at = getelementptr i32, ptr %p, i64 %i
  %item = load i32, ptr %at, align 1
  %new = add i32 %sum, %item
  %j = add nuw i64 %i, 1
  %again = icmp ne i64 %j, %n
  br i1 %again, label %loop, label %done
done:
  %r = phi i32 [ 0, %entry ], [ %new, %loop ]<<|, [ %total, %middle ]>>
  ret i32 %r
}

;; wrong: the remainder starts one vector too early
define i32 @f(ptr noundef %p, i64 noundef %n) {
entry:
  %any = icmp ne i64 %n, 0
  br i1 %any, label %start, label %done
start:
  <<br label %loop|%short = icmp ult i64 %n, 4
  %whole = and i64 %n, -4
  br i1 %short, label %loop, label %wide
wide:
  %w = phi i64 [ 0, %start ], [ %x, %wide ]
  %sums = phi <4 x i32> [ zeroinitializer, %start ], [ %more, %wide ]
  %from = getelementptr i32, ptr %p, i64 %w
  %lanes = load <4 x i32>, ptr %from, align 1
  %more = add <4 x i32> %sums, %lanes
  %x = add nuw i64 %w, 4
  %on = icmp ne i64 %x, %whole
  br i1 %on, label %wide, label %middle
middle:
  %total = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %more)
  %all = icmp eq i64 %whole, %n
  br i1 %all, label %done, label %loop>>
loop:
  %i = phi i64 [ 0, %start ], [ %j, %loop ]<<|, [ %w, %middle ]>>
  %sum = phi i32 [ 0, %start ], [ %new, %loop ]<<|, [ %total, %middle ]>>
  %at = getelementptr i32, ptr %p, i64 %i
  %item = load i32, ptr %at, align 1
  %new = add i32 %sum, %item
  %j = add nuw i64 %i, 1
  %again = icmp ne i64 %j, %n
  br i1 %again, label %loop, label %done
done:
  %r = phi i32 [ 0, %entry ], [ %new, %loop ]<<|, [ %total, %middle ]>>
  ret i32 %r
}

;; wrong: the lanes are combined by another operation
define i32 @f(ptr noundef %p, i64 noundef %n) {
entry:
  %any = icmp ne i64 %n, 0
  br i1 %any, label %start, label %done
start:
  <<br label %loop|%short = icmp ult i64 %n, 4
  %whole = and i64 %n, -4
  br i1 %short, label %loop, label %wide
wide:
  %w = phi i64 [ 0, %start ], [ %x, %wide ]
  %sums = phi <4 x i32> [ zeroinitializer, %start ], [ %more, %wide ]
  %from = getelementptr i32, ptr %p, i64 %w
  %lanes = load <4 x i32>, ptr %from, align 1
  %more = add <4 x i32> %sums, %lanes
  %x = add nuw i64 %w, 4
  %on = icmp ne i64 %x, %whole
  br i1 %on, label %wide, label %middle
middle:
  %total = call i32 @llvm.vector.reduce.or.v4i32(<4 x i32> %more)
  %all = icmp eq i64 %whole, %n
  br i1 %all, label %done, label %loop>>
loop:
  %i = phi i64 [ 0, %start ], [ %j, %loop ]<<|, [ %whole, %middle ]>>
  %sum = phi i32 [ 0, %start ], [ %new, %loop ]<<|, [ %total, %middle ]>>
  %at = getelementptr i32, ptr %p, i64 %i
  %item = load i32, ptr %at, align 1
  %new = add i32 %sum, %item
  %j = add nuw i64 %i, 1
  %again = icmp ne i64 %j, %n
  br i1 %again, label %loop, label %done
done:
  %r = phi i32 [ 0, %entry ], [ %new, %loop ]<<|, [ %total, %middle ]>>
  ret i32 %r
}
