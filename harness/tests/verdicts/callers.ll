; The claim is about any caller, and any number of calls.
@g = global i8 0
@count = internal global i8 0
@never_written = internal global i8 4
@yes = private constant [2 x i8] c"y\00"
@no = private constant [2 x i8] c"n\00"
@"größe" = global i8 0
@"grüße" = global i8 0
declare void @exit(i32)
declare ptr @malloc(i64)

; A caller may write an exported global.
; verdict contents: refuted: @g: at 0
define i8 @src_contents() {
  %r = load i8, ptr @g
  ret i8 %r
}
define i8 @tgt_contents() {
  ret i8 0
}

; The second call returns 2.
; verdict second_call: refuted: an earlier call
define i8 @src_second_call() {
  %n = load i8, ptr @count
  %r = add i8 %n, 1
  store i8 %r, ptr @count
  ret i8 %r
}
define i8 @tgt_second_call() {
  ret i8 1
}

; Nothing can change this one.
; verdict read_only: proved
define i8 @src_read_only() {
  %r = load i8, ptr @never_written
  ret i8 %r
}
define i8 @tgt_read_only() {
  ret i8 4
}

; The caller can read the string.
; verdict string: refuted: at the result
define ptr @src_string() {
  ret ptr @yes
}
define ptr @tgt_string() {
  ret ptr @no
}

; And the new object.
; verdict heap: refuted: at the result
define ptr @src_heap() {
  %p = call ptr @malloc(i64 1)
  store i8 1, ptr %p
  ret ptr %p
}
define ptr @tgt_heap() {
  %p = call ptr @malloc(i64 1)
  store i8 2, ptr %p
  ret ptr %p
}

; An allocation may fail.
; verdict null: refuted: near null
define ptr @src_null() {
  %p = call ptr @malloc(i64 1)
  %c = icmp eq ptr %p, null
  br i1 %c, label %e, label %t
t:
  store i8 1, ptr %p
  ret ptr %p
e:
  ret ptr null
}
define ptr @tgt_null() {
  %p = call ptr @malloc(i64 1)
  store i8 1, ptr %p
  ret ptr %p
}

; The status is seen.
; verdict status: refuted: exits with 2, but after the edit it exits with 3
define void @src_status() {
  call void @exit(i32 2)
  unreachable
}
define void @tgt_status() {
  call void @exit(i32 3)
  unreachable
}

; An endless loop is defined.
; verdict endless: refuted: never ends
define void @src_endless(i1 noundef %c) {
  br label %l
l:
  br i1 %c, label %l, label %e
e:
  ret void
}
define void @tgt_endless(i1 noundef %c) {
  ret void
}

; Unless the function promises to get on.
; verdict mustprogress: proved
define void @src_mustprogress(i1 noundef %c) mustprogress {
  br label %l
l:
  br i1 %c, label %l, label %e
e:
  ret void
}
define void @tgt_mustprogress(i1 noundef %c) {
  ret void
}

; The edit comes back to the same state.
; verdict hang: refuted: runs out of fuel
define void @src_hang(i1 noundef %c) {
  ret void
}
define void @tgt_hang(i1 noundef %c) {
  br label %l
l:
  br i1 %c, label %l, label %e
e:
  ret void
}

; This one only takes long.
; verdict slow: unknown
define void @src_slow() {
  ret void
}
define void @tgt_slow() {
  br label %l
l:
  %i = phi i32 [ 0, %0 ], [ %j, %l ]
  %j = add i32 %i, 1
  %c = icmp ne i32 %j, 0
  br i1 %c, label %l, label %e
e:
  ret void
}

; Two names that differ only outside ASCII.
; verdict names: refuted: @größe
define void @src_names() {
  store i8 1, ptr @"größe"
  ret void
}
define void @tgt_names() {
  store i8 1, ptr @"grüße"
  ret void
}
