; Each case has a loop with no bound, so that only induction can prove it.
declare void @look()
declare void @free(ptr)
@total = global i32 0
@other = global i32 0
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
!6 = !{!1, !1, i64 0}

;; right: a global lives in a register, and is stored after the loop
define void @f(i32 noundef %n) {
entry:
  <<|%first = load i32, ptr @total>>
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %old = <<load i32, ptr @total|phi i32 [ %first, %entry ], [ %new, %loop ]>>
  %new = add i32 %old, %i
  <<store i32 %new, ptr @total|>>
  store i32 %i, ptr @other
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  <<|store i32 %new, ptr @total>>
  ret void
}

;; wrong: the loop also stores through a pointer that may be that global
define void @f(i32 noundef %n, ptr noundef %p) {
entry:
  <<|%first = load i32, ptr @total>>
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %old = <<load i32, ptr @total|phi i32 [ %first, %entry ], [ %new, %loop ]>>
  %new = add i32 %old, %i
  <<store i32 %new, ptr @total|>>
  store i32 %i, ptr %p
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  <<|store i32 %new, ptr @total>>
  ret void
}

;; wrong: a call in the loop sees the store that was sunk
define void @f(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  <<store i32 %i, ptr @total|>>
  call void @look()
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  store i32 %i, ptr @total
  ret void
}

;; right: a load is hoisted past stores of another type
define void @f(i32 noundef %n, ptr noundef %p, ptr noundef %q) {
entry:
  <<|%x = load i32, ptr %p, !tbaa !4>>
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  <<%x = load i32, ptr %p, !tbaa !4|>>
  %bits = bitcast i32 %i to float
  store float %bits, ptr %q, !tbaa !5
  %j = add i32 %i, %x
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: but not past stores of `char`
define void @f(i32 noundef %n, ptr noundef %p, ptr noundef %q) {
entry:
  <<|%x = load i32, ptr %p, !tbaa !4>>
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  <<%x = load i32, ptr %p, !tbaa !4|>>
  store i32 %i, ptr %q, !tbaa !6
  %j = add i32 %i, %x
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: nor if only the edit says that the types differ
define void @f(i32 noundef %n, ptr noundef %p, ptr noundef %q) {
entry:
  <<|%x = load i32, ptr %p, !tbaa !4>>
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  <<%x = load i32, ptr %p, !tbaa !4|>>
  store i32 %i, ptr %q<<|, !tbaa !5>>
  %j = add i32 %i, %x
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: a hoisted load misses a store that is made on trip 5,000
define i32 @f(i32 noundef %n) {
entry:
  <<|%x = load i32, ptr @total>>
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  <<%x = load i32, ptr @total|>>
  %rare = icmp eq i32 %i, 5000
  %p = select i1 %rare, ptr @total, ptr @other
  store i32 %i, ptr %p
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %x
}

;; right: a store is dead, since one after the loop covers it
define void @f(i32 noundef %n) {
entry:
  <<store i16 7, ptr @total|>>
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  store i32 1, ptr @total
  ret void
}

;; wrong: it covers only half
define void @f(i32 noundef %n) {
entry:
  <<store i32 7, ptr @total|>>
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  store i16 1, ptr @total
  ret void
}

;; wrong: two stores that may meet change places
define void @f(i32 noundef %n, ptr noundef %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  <<store i32 %i, ptr %p
  store i32 %n, ptr @total|store i32 %n, ptr @total
  store i32 %i, ptr %p>>
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: a store to an object is dead before it is freed
define void @f(i32 noundef %n, ptr noundef %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  <<store i32 1, ptr %p|>>
  call void @free(ptr %p)
  ret void
}

;; wrong: it is another object that is freed
define void @f(i32 noundef %n, ptr noundef %p, ptr noundef %q) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  <<store i32 1, ptr %p|>>
  call void @free(ptr %q)
  ret void
}

;; wrong: a pointer that is the caller's on the first trip is the slot on later ones
declare void @show(ptr)
define i32 @f(i32 noundef %n, ptr noundef %p) {
entry:
  %s = alloca i32
  call void @show(ptr %s)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %at = phi ptr [ %p, %entry ], [ %s, %loop ]
  %j = add i32 %i, 1
  %again = icmp ne i32 %j, %n
  br i1 %again, label %loop, label %done
done:
  store i32 1, ptr %s
  store i32 2, ptr %at
  %r = load i32, ptr %s
  ret i32 <<%r|1>>
}
