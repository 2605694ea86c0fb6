; Each case has a loop with no bound, so that only induction can prove it.
declare i1 @more()
declare void @show(ptr)
declare void @use(i32)
@kept = global ptr null

;; right: a struct becomes two variables
define i32 @f(i32 noundef %x) {
entry:
  <<%s = alloca [8 x i8]
  %high = getelementptr inbounds i8, ptr %s, i64 4
  store i32 0, ptr %s
  store i32 %x, ptr %high|>>
  br label %loop
loop:
  <<%sum = load i32, ptr %s
  %step = load i32, ptr %high|%sum = phi i32 [ 0, %entry ], [ %next, %loop ]>>
  %next = add i32 %sum, <<%step
  store i32 %next, ptr %s|%x>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret i32 %next
}

;; wrong: the two fields overlap
define i32 @f(i32 noundef %x) {
entry:
  <<%s = alloca [8 x i8]
  %high = getelementptr inbounds i8, ptr %s, i64 3
  store i32 0, ptr %s
  store i32 %x, ptr %high, align 1|>>
  br label %loop
loop:
  <<%sum = load i32, ptr %s
  %step = load i32, ptr %high, align 1|%sum = phi i32 [ 0, %entry ], [ %next, %loop ]>>
  %next = add i32 %sum, <<%step
  store i32 %next, ptr %s|%x>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret i32 %next
}

;; right: half of a wide store is read
define i32 @f(i64 %x) {
entry:
  <<%s = alloca i64
  store i64 %x, ptr %s|>>
  br label %loop
loop:
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  <<%high = getelementptr i8, ptr %s, i64 4
  %r = load i32, ptr %high|%moved = lshr i64 %x, 32
  %r = trunc i64 %moved to i32>>
  ret i32 %r
}

;; wrong: the slot escapes, so a later call may change it
define i32 @f() {
entry:
  %s = alloca i32
  store ptr %s, ptr @kept
  store i32 1, ptr %s
  br label %loop
loop:
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %r = load i32, ptr %s
  ret i32 <<%r|1>>
}

;; wrong: it escapes through a select with the caller's pointer
define i32 @f(ptr %p, i1 noundef %c) {
entry:
  %s = alloca i32
  store i32 1, ptr %s
  %either = select i1 %c, ptr %s, ptr %p
  br label %loop
loop:
  store i32 2, ptr %either
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %r = load i32, ptr %s
  ret i32 <<%r|1>>
}

;; wrong: it escapes through another slot
define i32 @f() {
entry:
  %s = alloca i32
  %holder = alloca ptr
  store i32 1, ptr %s
  store ptr %s, ptr %holder
  br label %loop
loop:
  %p = load ptr, ptr %holder
  call void @show(ptr %p)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %r = load i32, ptr %s
  ret i32 <<%r|1>>
}

;; right: no call changes an array that stays private
define i8 @f(i64 noundef %i) {
entry:
  %s = alloca [8 x i8]
  %at = getelementptr inbounds i8, ptr %s, i64 %i
  store i8 1, ptr %at
  br label %loop
loop:
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %r = load i8, ptr %at
  ret i8 <<%r|1>>
}

;; wrong: but a store at another index may
define i8 @f(i64 noundef %i, i64 noundef %j) {
entry:
  %s = alloca [8 x i8]
  %at = getelementptr inbounds i8, ptr %s, i64 %i
  %other = getelementptr inbounds i8, ptr %s, i64 %j
  store i8 1, ptr %at
  br label %loop
loop:
  store i8 2, ptr %other
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %r = load i8, ptr %at
  ret i8 <<%r|1>>
}

;; right: an array that is never read vanishes
define void @f(i64 noundef %i) {
entry:
  <<%s = alloca [8 x i8]
  %at = getelementptr inbounds i8, ptr %s, i64 %i|>>
  br label %loop
loop:
  <<store i8 1, ptr %at|>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: one that appears may be written out of bounds
define void @f(i64 noundef %i) {
entry:
  <<|%s = alloca [8 x i8]
  %at = getelementptr i8, ptr %s, i64 %i>>
  br label %loop
loop:
  <<|store i8 1, ptr %at>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: or after its lifetime
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
define void @f(i1 noundef %c) {
entry:
  %s = alloca [2 x i8]
  <<|call void @llvm.lifetime.start.p0(ptr %s)>>
  %index = zext i1 %c to i64
  %at = getelementptr i8, ptr %s, i64 %index
  br label %loop
loop:
  store i8 1, ptr %at
  <<|call void @llvm.lifetime.end.p0(ptr %s)>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: a slot that the world sees starts its lifetime too late
declare void @llvm.lifetime.start.p0(ptr)
define void @f() {
entry:
  %s = alloca i32
  br label %loop
loop:
  call void @show(ptr %s)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  <<|call void @llvm.lifetime.start.p0(ptr %s)>>
  ret void
}

;; right: two slots that the world sees change places
define void @f() {
entry:
  <<%a = alloca i32
  %b = alloca i64|%b = alloca i64
  %a = alloca i32>>
  br label %loop
loop:
  call void @show(ptr %a)
  call void @show(ptr %b)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: two slots that the world sees become one
define void @f() {
entry:
  %a = alloca i32
  <<%b = alloca i32|>>
  br label %loop
loop:
  call void @show(ptr %a)
  call void @show(ptr <<%b|%a>>)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: the world sees a slot that is less aligned
define void @f() {
entry:
  %a = alloca i32, align <<8|4>>
  br label %loop
loop:
  call void @show(ptr %a)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: where a private slot lies is compared with the caller's pointer
define i1 @f(ptr noundef %p) {
entry:
  %a = alloca i32
  store i32 0, ptr %a
  br label %loop
loop:
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %below = icmp ult ptr %a, %p
  %above = icmp <<uge|ugt>> ptr %a, %a
  %r = xor i1 %below, %above
  %s = xor i1 %r, %below
  ret i1 %s
}
