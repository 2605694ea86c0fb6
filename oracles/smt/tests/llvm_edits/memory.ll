; Loads and stores, through pointers that the caller gives.

@g = global i8 0
declare void @any(ptr)

;; wrong: the parameters may alias
define i8 @f(ptr %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  <<%v = load i8, ptr %p|>>
  ret i8 <<%v|1>>
}

;; wrong: a parameter may point at a global
define void @f(ptr %p) {
  <<store i8 1, ptr @g|>>
  store i8 2, ptr %p
  <<|store i8 1, ptr @g>>
  ret void
}

;; wrong: a loaded pointer may point at itself
define ptr @f(ptr %p) {
  %q = load ptr, ptr %p
  store i8 0, ptr %q
  <<%r = load ptr, ptr %p|>>
  ret ptr <<%r|%q>>
}

;; right: no parameter points at a new slot
define i8 @f(ptr %p) {
  %s = alloca i16
  store i8 1, ptr %s
  store i8 2, ptr %p
  <<%v = load i8, ptr %s|>>
  ret i8 <<%v|1>>
}

;; wrong: a load is speculated
define i8 @f(ptr %p, i1 %c) {
  <<|%v = load i8, ptr %p>>
  br i1 %c, label %yes, label %no
yes:
  <<%v = load i8, ptr %p|>>
  ret i8 %v
no:
  ret i8 0
}

;; right: a load of what is `dereferenceable` is speculated
define i8 @f(ptr dereferenceable(1) %p, i1 %c) {
  <<|%v = load i8, ptr %p>>
  br i1 %c, label %yes, label %no
yes:
  <<%v = load i8, ptr %p|>>
  ret i8 %v
no:
  ret i8 0
}

;; wrong: a load is widened
define void @f(ptr %p) {
  %v = load <<i8|i16>>, ptr %p, align 1
  ret void
}

;; wrong: what can be read may not be writable
define void @f(ptr %p) {
  %v = load i8, ptr %p
  <<|store i8 %v, ptr %p>>
  ret void
}

;; refuted: the alignment is raised
define i32 @f(ptr %p) {
  %v = load i32, ptr %p, align <<1|4>>
  ret i32 %v
}

;; refuted: one value in memory alone shows it
define i1 @f(ptr %p) {
  %q = load ptr, ptr %p
  %n = load i32, ptr %q
  %h = mul i32 %n, 2654435761
  %c = icmp eq i32 %h, 12345
  ret i1 <<false|%c>>
}

;; wrong: an equal address is not the same pointer
define i8 @f(ptr %p, ptr %q) {
  %c = icmp eq ptr %p, %q
  call void @llvm.assume(i1 %c)
  %v = load i8, ptr <<%p|%q>>
  ret i8 %v
}

;; wrong: `inbounds` is added
define ptr @f(ptr %p) {
  %q = getelementptr <<|inbounds>> i8, ptr %p, i64 1
  ret ptr %q
}

;; wrong: a pointer is copied as an integer
define void @f(ptr %p, ptr %q) {
  %v = load <<ptr|i64>>, ptr %p, align 8
  store <<ptr|i64>> %v, ptr %q, align 8
  ret void
}

;; right: an integer is copied as bytes
define void @f(ptr %p, ptr %q) {
  <<%v = load i32, ptr %p|>>
  <<store i32 %v, ptr %q|call void @llvm.memmove.p0.p0.i64(ptr %q, ptr %p, i64 4, i1 false)>>
  ret void
}

;; wrong: `memmove` becomes `memcpy`
define void @f(ptr %p, ptr %q) {
  call void @llvm.<<memmove|memcpy>>.p0.p0.i64(ptr %q, ptr %p, i64 4, i1 false)
  ret void
}

;; wrong: a copy is forwarded across a store to its source
define void @f(ptr %p, ptr %q, ptr %r) {
  %s = alloca i32
  call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %p, i64 4, i1 false)
  store i8 0, ptr %r
  call void @llvm.memmove.p0.p0.i64(ptr %q, ptr <<%s|%p>>, i64 4, i1 false)
  ret void
}

;; wrong: a fill is shortened
define void @f(ptr %p, i64 %n) {
  %m = sub nuw i64 %n, 1
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 <<%n|%m>>, i1 false)
  ret void
}

;; wrong: a volatile load goes
define void @f(ptr %p) {
  <<%v = load volatile i8, ptr %p|>>
  ret void
}

;; wrong: a volatile store becomes plain
define void @f() {
  store <<volatile|>> i8 1, ptr @g
  ret void
}

;; wrong: two volatile loads give two values
define i8 @f(ptr %p) {
  %a = load volatile i8, ptr %p
  %b = load volatile i8, ptr %p
  ret i8 <<%b|%a>>
}

;; wrong: volatile stores are exchanged
define void @f(ptr %p, ptr %q) {
  store volatile i8 1, ptr <<%p|%q>>
  store volatile i8 1, ptr <<%q|%p>>
  ret void
}

;; wrong: a store moves below a volatile load of it
define i8 @f(ptr %p) {
  <<store i8 1, ptr %p|>>
  %v = load volatile i8, ptr %p
  <<|store i8 1, ptr %p>>
  ret i8 %v
}

;; wrong: a lifetime ends before a load
define i8 @f() {
  %s = alloca i8
  call void @llvm.lifetime.start.p0(ptr %s)
  store i8 1, ptr %s
  <<|call void @llvm.lifetime.end.p0(ptr %s)>>
  %v = load i8, ptr %s
  ret i8 %v
}

;; wrong: a lifetime starts after a store
define void @f(i1 %c) {
  %s = alloca i8
  <<call void @llvm.lifetime.start.p0(ptr %s)|>>
  br i1 %c, label %yes, label %no
yes:
  store i8 1, ptr %s
  br label %no
no:
  call void @llvm.lifetime.start.p0(ptr %s)
  ret void
}

;; wrong: a lifetime ends while the world has the slot
define void @f() {
  %s = alloca i8
  call void @llvm.lifetime.start.p0(ptr %s)
  call void @any(ptr %s)
  <<|call void @llvm.lifetime.end.p0(ptr %s)>>
  call void @any(ptr null)
  ret void
}

;; wrong: a slot is less aligned than its store claims
define void @f() {
  %s = alloca i32, align <<4|1>>
  store i32 0, ptr %s, align 4
  ret void
}

;; right: a slot in a loop becomes a Φ
define i32 @f(i32 %n) {
entry:
  <<%s = alloca i32|>>
  <<call void @llvm.lifetime.start.p0(ptr %s)|>>
  <<store i32 0, ptr %s|>>
  br label %loop
loop:
  %i = <<load i32, ptr %s|phi i32 [ 0, %entry ], [ %j, %loop ]>>
  %j = add i32 %i, 1
  <<store i32 %j, ptr %s|>>
  call void @any(ptr null)
  %c = icmp ult i32 %j, %n
  br i1 %c, label %loop, label %done
done:
  ret i32 %j
}

;; wrong: a slot in a loop becomes the wrong Φ
define i32 @f(i32 %n) {
entry:
  <<%s = alloca i32|>>
  <<store i32 0, ptr %s|>>
  br label %loop
loop:
  %i = <<load i32, ptr %s|phi i32 [ 0, %entry ], [ %i, %loop ]>>
  %j = add i32 %i, 1
  <<store i32 %j, ptr %s|>>
  %c = icmp ult i32 %j, %n
  br i1 %c, label %loop, label %done
done:
  ret i32 %j
}

;; right: equal constants are merged
@a = private unnamed_addr constant i8 1
<<@b = private unnamed_addr constant i8 1|>>
define void @f() {
  call void @any(ptr @a)
  call void @any(ptr <<@b|@a>>)
  ret void
}

;; wrong: constants whose addresses matter are merged
@a = private constant i8 1
<<@b = private constant i8 1|>>
define void @f() {
  call void @any(ptr @a)
  call void @any(ptr <<@b|@a>>)
  ret void
}

;; wrong: unequal constants are merged
@a = private unnamed_addr constant i8 1
<<@b = private unnamed_addr constant i8 2|>>
define void @f() {
  call void @any(ptr @a)
  call void @any(ptr <<@b|@a>>)
  ret void
}
