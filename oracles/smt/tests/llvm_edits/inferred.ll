; The attributes that LLVM works out from a function's text, or knows of the C library.
declare void @show(ptr)
declare void @look()
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

;; right: both ways write the bytes
define void @f(ptr <<|initializes((4, 8))>> %p, i1 %c) {
entry:
  %at = getelementptr i8, ptr %p, i64 4
  br i1 %c, label %one, label %other
one:
  store i32 1, ptr %at
  ret void
other:
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 8, i1 false)
  ret void
}

;; wrong: only one way does
define void @f(ptr <<|initializes((0, 4))>> %p, i1 %c) {
entry:
  br i1 %c, label %one, label %other
one:
  store i32 1, ptr %p
  ret void
other:
  store i16 1, ptr %p
  ret void
}

;; wrong: one of them is read first
define i8 @f(ptr <<|initializes((0, 4))>> %p) {
  %at = getelementptr i8, ptr %p, i64 3
  %old = load i8, ptr %at
  store i32 1, ptr %p
  ret i8 %old
}

;; wrong: a callee may read them first
define void @f(ptr <<|initializes((0, 4))>> %p) {
  call void @show(ptr %p)
  store i32 1, ptr %p
  ret void
}

;; wrong: the store may go elsewhere
define void @f(ptr <<|initializes((0, 4))>> %p, ptr %q, i1 %c) {
  %either = select i1 %c, ptr %p, ptr %q
  store i32 1, ptr %either
  ret void
}

;; right: a call before the slot escapes may be a tail call
define void @f() {
  %s = alloca i32
  <<|tail>> call void @look()
  call void @show(ptr %s)
  ret void
}

;; wrong: on the next trip it has escaped
define void @f(i1 noundef %c) {
entry:
  %s = alloca i32
  br label %loop
loop:
  <<|tail>> call void @look()
  call void @show(ptr %s)
  br i1 %c, label %loop, label %done
done:
  ret void
}

;; right: `nonnull` reveals nothing of a pointer
declare void @peek(ptr captures(none))
define void @f(ptr <<|captures(none)>> %p) {
  call void @peek(ptr nonnull %p)
  ret void
}

;; wrong: a comparison does
define i1 @f(ptr <<|captures(none)>> %p) {
  %r = icmp eq ptr %p, null
  ret i1 %r
}

;; right: the C library does not keep or change a string that it prints
declare i32 @fputs(ptr <<|readonly captures(none)>>, ptr <<|captures(none)>>) <<|nofree nounwind>>
define void @f(ptr %text, ptr %stream) {
  call i32 @fputs(ptr %text, ptr %stream)
  ret void
}

;; wrong: it does change the stream
declare i32 @fputs(ptr, ptr <<|readonly>>)
define void @f(ptr %text, ptr %stream) {
  call i32 @fputs(ptr %text, ptr %stream)
  ret void
}

;; wrong: a function with other parameters is not the library's
declare i32 @fputs(ptr <<|readonly>>)
define void @f(ptr %text) {
  call i32 @fputs(ptr %text)
  ret void
}
