; What the original may choose.
declare void @takes(i8)
declare ptr @malloc(i64)

; The edit may take either way.
; expect either: undecided
define i8 @src_either() {
  %c = freeze i1 poison
  br i1 %c, label %one, label %two
one:
  ret i8 1
two:
  ret i8 2
}
define i8 @tgt_either() {
  %c = freeze i1 poison
  br i1 false, label %one, label %two
one:
  ret i8 1
two:
  ret i8 2
}

; But not a third.
; expect neither: differs: has 2 behaviours here
define i8 @src_neither() {
  %c = freeze i1 poison
  br i1 %c, label %one, label %two
one:
  ret i8 1
two:
  ret i8 2
}
define i8 @tgt_neither() {
  %c = freeze i1 poison
  br i1 %c, label %one, label %two
one:
  ret i8 1
two:
  ret i8 3
}

; Two uses of a `freeze` see one number.
; expect one_number: differs: has 256 behaviours here
define i8 @src_one_number() {
  %x = freeze i8 poison
  call void @takes(i8 %x)
  ret i8 %x
}
define i8 @tgt_one_number() {
  %x = freeze i8 poison
  call void @takes(i8 4)
  ret i8 5
}

; No choice makes this sum wrap.
; expect no_wrap: differs: returns poison
define i8 @src_no_wrap() {
  %low = and i8 undef, 15
  %r = add nsw i8 %low, 100
  ret i8 %r
}
define i8 @tgt_no_wrap() {
  %low = and i8 undef, 15
  %r = add nsw i8 %low, 100
  ret i8 poison
}

; Some choice makes this one.
; expect may_wrap: undecided
define i8 @src_may_wrap() {
  %low = and i8 undef, 31
  %r = add nsw i8 %low, 100
  ret i8 %r
}
define i8 @tgt_may_wrap() {
  %low = and i8 undef, 31
  %r = add nsw i8 %low, 100
  ret i8 poison
}

; An allocation may fail.
; expect unchecked: differs: at or near null
define ptr @src_unchecked() {
entry:
  %p = call ptr @malloc(i64 1)
  %failed = icmp eq ptr %p, null
  br i1 %failed, label %done, label %use
use:
  store i8 1, ptr %p
  br label %done
done:
  ret ptr %p
}
define ptr @tgt_unchecked() {
entry:
  %p = call ptr @malloc(i64 1)
  %failed = icmp eq ptr %p, null
  br i1 false, label %done, label %use
use:
  store i8 1, ptr %p
  br label %done
done:
  ret ptr %p
}

; The edit need not let it.
; expect elided: agrees
define i1 @src_elided() {
  %p = call ptr @malloc(i64 1)
  %failed = icmp eq ptr %p, null
  ret i1 %failed
}
define i1 @tgt_elided() {
  %p = call ptr @malloc(i64 1)
  %failed = icmp eq ptr %p, null
  ret i1 false
}

; An endless loop is a behaviour.
; expect endless: differs: never ends
define void @src_endless(i1 noundef %c) {
entry:
  br label %again
again:
  br i1 %c, label %again, label %done
done:
  ret void
}
define void @tgt_endless(i1 noundef %c) {
entry:
  br label %again
again:
  br i1 false, label %again, label %done
done:
  ret void
}

; Unless it is ruled out.
; expect mustprogress: agrees
define void @src_mustprogress(i1 noundef %c) mustprogress {
entry:
  br label %again
again:
  br i1 %c, label %again, label %done
done:
  ret void
}
define void @tgt_mustprogress(i1 noundef %c) mustprogress {
entry:
  br label %again
again:
  br i1 false, label %again, label %done
done:
  ret void
}

; Code behind `llvm.is.constant` is compared with both answers.
; expect either_answer: differs: has 2 behaviours here
define i8 @src_either_answer(ptr noundef %p) {
  %known = call i1 @llvm.is.constant.i8(i8 1)
  br i1 %known, label %fast, label %slow
fast:
  ret i8 100
slow:
  store i8 1, ptr %p
  ret i8 1
}
define i8 @tgt_either_answer(ptr noundef %p) {
  ret i8 1
}
