declare i1 @more()
declare void @use(i32)
declare void @wide(i64)

;; right: a counter is widened, and its test becomes one of equality
define void @f(i32 noundef %n) {
entry:
  %any = icmp sgt i32 %n, 0
  <<|%count = zext i32 %n to i64>>
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %index = sext i32 %i to i64|%index = phi i64 [ 0, %entry ], [ %j, %loop ]>>
  call void @wide(i64 %index)
  <<%j = add nsw i32 %i, 1
  %again = icmp slt i32 %j, %n|%j = add nuw nsw i64 %index, 1
  %again = icmp ne i64 %j, %count>>
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: nothing says that the bound is positive
define void @f(i32 noundef %n) {
entry:
  <<|%count = zext i32 %n to i64>>
  br label %loop
loop:
  <<%i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %index = sext i32 %i to i64|%index = phi i64 [ 0, %entry ], [ %j, %loop ]>>
  call void @wide(i64 %index)
  <<%j = add nsw i32 %i, 1
  %again = icmp slt i32 %j, %n|%j = add nuw nsw i64 %index, 1
  %again = icmp ne i64 %j, %count>>
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: the narrow counter wraps, on trip 32,768
define void @f() {
entry:
  br label %loop
loop:
  <<%i = phi i16 [ 0, %entry ], [ %j, %loop ]
  %index = sext i16 %i to i64|%index = phi i64 [ 0, %entry ], [ %j, %loop ]>>
  call void @wide(i64 %index)
  <<%j = add i16 %i, 1|%j = add i64 %index, 1>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: a product becomes a counter of its own
define void @f(i32 noundef %base) {
entry:
  br label %loop
loop:
  <<%i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %times = mul i32 %i, 4
  %at = add i32 %base, %times|%at = phi i32 [ %base, %entry ], [ %j, %loop ]>>
  call void @use(i32 %at)
  %j = add i32 <<%i, 1|%at, 4>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: that counter skips on trip 5,000
define void @f() {
entry:
  br label %loop
loop:
  <<%i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %at = mul i32 %i, 4|%at = phi i32 [ 0, %entry ], [ %j, %loop ]>>
  call void @use(i32 %at)
  <<%j = add i32 %i, 1|%rare = icmp eq i32 %at, 20000
  %step = select i1 %rare, i32 8, i32 4
  %j = add i32 %at, %step>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: a counter that stays below its bound gets a flag
define void @f(i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %j, %loop ]
  %go = call i1 @more()
  %j = add <<|nuw nsw>> i8 %i, 1
  %again = icmp ult i8 %j, 127
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: its last step wraps
define void @f(i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %j, %loop ]
  %go = call i1 @more()
  %j = add <<|nuw nsw>> i8 %i, 1
  %again = icmp ult i8 %j, 128
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: an inner loop is unrolled in full
define i32 @f(i32 noundef %x) {
entry:
  br label %outer
outer:
  %start = phi i32 [ %x, %entry ], [ %new, %latch ]
  <<br label %inner
inner:
  %i = phi i32 [ 0, %outer ], [ %j, %inner ]
  %old = phi i32 [ %start, %outer ], [ %new, %inner ]
  %new = mul i32 %old, 3
  %j = add i32 %i, 1
  %next = icmp ult i32 %j, 4
  br i1 %next, label %inner, label %latch|%new = mul i32 %start, 81
  br label %latch>>
latch:
  %again = call i1 @more()
  br i1 %again, label %outer, label %done
done:
  ret i32 %new
}

;; wrong: with one trip too few
define i32 @f(i32 noundef %x) {
entry:
  br label %outer
outer:
  %start = phi i32 [ %x, %entry ], [ %new, %latch ]
  <<br label %inner
inner:
  %i = phi i32 [ 0, %outer ], [ %j, %inner ]
  %old = phi i32 [ %start, %outer ], [ %new, %inner ]
  %new = mul i32 %old, 3
  %j = add i32 %i, 1
  %next = icmp ult i32 %j, 4
  br i1 %next, label %inner, label %latch|%new = mul i32 %start, 27
  br label %latch>>
latch:
  %again = call i1 @more()
  br i1 %again, label %outer, label %done
done:
  ret i32 %new
}

;; wrong: a loop is unrolled by two, with no remainder
define void @f(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  call void @use(i32 %i)
  <<%j = add i32 %i, 1|%odd = add i32 %i, 1
  call void @use(i32 %odd)
  %j = add i32 %i, 2>>
  %again = icmp ult i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: a branch in a loop becomes a select
define i32 @f(i32 noundef %x) {
entry:
  br label %loop
loop:
  %old = phi i32 [ %x, %entry ], [ %new, %join ]
  %small = icmp slt i32 %old, 10
  %up = add i32 %old, 7
  <<br i1 %small, label %then, label %join
then:
  br label %join
join:
  %new = phi i32 [ %up, %then ], [ %old, %loop ]|br label %join
join:
  %new = select i1 %small, i32 %up, i32 %old>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret i32 %new
}

;; wrong: and it selects with an `or`, which does not stop poison
define i1 @f(i1 %x) {
entry:
  br label %loop
loop:
  %again = call i1 @more()
  br i1 %again, label %loop, label %last
last:
  %c = call noundef i1 @more()
  <<br i1 %c, label %done, label %else
else:
  br label %done
done:
  %r = phi i1 [ true, %last ], [ %x, %else ]|%r = or i1 %c, %x>>
  ret i1 %r
}
