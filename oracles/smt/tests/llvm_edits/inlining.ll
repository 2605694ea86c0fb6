; Each case has a loop or a recursion with no bound, so that only induction can prove it.
declare i1 @more()
declare void @show(ptr)
declare void @use(i32)

;; right: a callee is inlined into a loop
<<define internal i32 @twice(i32 %x) {
  %r = shl i32 %x, 1
  ret i32 %r
}|>>
define i32 @f(i32 noundef %x) {
entry:
  br label %loop
loop:
  %old = phi i32 [ %x, %entry ], [ %new, %loop ]
  %new = <<call i32 @twice(i32 %old)|shl i32 %old, 1>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret i32 %new
}

;; right: one of two calls is inlined
define internal void @g(i32 %x) {
  call void @use(i32 %x)
  ret void
}
define void @f() {
entry:
  br label %loop
loop:
  call void @g(i32 1)
  call void <<@g|@use>>(i32 2)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: one of two calls is lost
define internal void @g(i32 %x) {
  call void @use(i32 %x)
  ret void
}
define void @f() {
entry:
  br label %loop
loop:
  call void @g(i32 1)
  <<call void @g(i32 2)|>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: a callee loses an argument that is always the same
define internal void @g(<<i32 %step, |>>i32 %x) {
  %sum = add i32 %x, <<%step|3>>
  call void @use(i32 %sum)
  ret void
}
define void @f(i32 %x) {
entry:
  br label %loop
loop:
  call void @g(<<i32 3, |>>i32 %x)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: it keeps the argument, and is fitted to its callers
define internal void @g(i32 %step) {
  call void @use(i32 <<%step|3>>)
  ret void
}
define void @f() {
entry:
  br label %loop
loop:
  call void @g(i32 3)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: the world can call it with another
define internal void @g(i32 %step) {
  call void @use(i32 <<%step|3>>)
  ret void
}
define void @f() {
entry:
  call void @show(ptr @g)
  br label %loop
loop:
  call void @g(i32 3)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: a new callee promises what it does not keep
<<|define internal void @outlined() nounwind {
  call void @use(i32 1)
  ret void
}>>
define void @f() {
entry:
  br label %loop
loop:
  call void <<@use(i32 1)|@outlined()>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: the call of a new callee promises what that does not keep
<<|define internal void @outlined() {
  call void @use(i32 1)
  ret void
}>>
define void @f() {
entry:
  br label %loop
loop:
  call void <<@use(i32 1)|@outlined() nofree>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: a new callee's slot dies too soon
<<|define internal ptr @outlined() {
  %s = alloca i32
  ret ptr %s
}>>
define void @f() {
entry:
  %s = <<alloca i32|call ptr @outlined()>>
  br label %loop
loop:
  call void @show(ptr %s)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: a new callee's slot does not keep its contents from call to call
<<|define internal i32 @count(i1 %first) {
entry:
  %s = alloca i32
  br i1 %first, label %set, label %get
set:
  store i32 7, ptr %s
  br label %get
get:
  %r = load i32, ptr %s
  ret i32 %r
}>>
define void @f() {
entry:
  br label %loop
loop:
  %first = phi i1 [ true, %entry ], [ false, %loop ]
  %x = <<add i32 7, 0|call i32 @count(i1 %first)>>
  call void @use(i32 %x)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: a slot that the world sees is inlined with its callee
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
<<define internal void @g() {
  %s = alloca i32
  store i32 1, ptr %s
  call void @show(ptr %s)
  ret void
}|>>
define void @f() {
entry:
  <<|%s = alloca i32>>
  br label %loop
loop:
  <<call void @g()|call void @llvm.lifetime.start.p0(ptr %s)
  store i32 1, ptr %s
  call void @show(ptr %s)
  call void @llvm.lifetime.end.p0(ptr %s)>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: a callee that may never end is dropped
<<define internal void @wait(i32 noundef %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %x, %entry ], [ %j, %loop ]
  %j = mul i32 %i, 3
  %again = icmp ne i32 %j, 1
  br i1 %again, label %loop, label %done
done:
  ret void
}|>>
define void @f(i32 noundef %x) {
  <<call void @wait(i32 %x)|>>
  ret void
}

;; right: a function is inlined into itself
define void @f(i32 noundef %n) {
entry:
  %stop = icmp eq i32 %n, 0
  br i1 %stop, label %done, label %step
step:
  call void @use(i32 %n)
  %less = sub i32 %n, 1
  <<call void @f(i32 %less)|%also = icmp eq i32 %less, 0
  br i1 %also, label %done, label %inner
inner:
  call void @use(i32 %less)
  %least = sub i32 %n, 2
  call void @f(i32 %least)>>
  br label %done
done:
  ret void
}

;; wrong: and then skips a level
define void @f(i32 noundef %n) {
entry:
  %stop = icmp eq i32 %n, 0
  br i1 %stop, label %done, label %step
step:
  call void @use(i32 %n)
  %less = sub i32 %n, 1
  <<call void @f(i32 %less)|%also = icmp eq i32 %less, 0
  br i1 %also, label %done, label %inner
inner:
  call void @use(i32 %less)
  %least = sub i32 %n, 3
  call void @f(i32 %least)>>
  br label %done
done:
  ret void
}
