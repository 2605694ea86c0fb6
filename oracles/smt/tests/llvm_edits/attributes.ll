; Promises that a function makes about itself.

@g = global i8 0
declare void @any(ptr)
declare ptr @same(ptr returned)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)

;; wrong: `realloc` frees
define ptr @f(ptr %p) <<|nofree>> {
  %q = call ptr @realloc(ptr %p, i64 8)
  ret ptr %q
}

;; wrong: `realloc` uses memory
define ptr @f(ptr %p) <<|memory(none)>> {
  %q = call ptr @realloc(ptr %p, i64 8)
  ret ptr %q
}

;; wrong: an endless loop makes no progress
define void @f() <<|mustprogress>> {
  br label %loop
loop:
  br label %loop
}

;; right: an endless loop may stay
define void @f() {
  br label %loop
loop:
  br label %loop
}

;; right: a loop that ends makes progress
define void @f() <<|mustprogress>> {
entry:
  br label %loop
loop:
  %c = phi i1 [ true, %entry ], [ false, %loop ]
  br i1 %c, label %loop, label %done
done:
  ret void
}

;; wrong: an endless loop goes wrong on a late trip
define void @f() {
entry:
  br label %loop
loop:
  %i = phi i8 [ 100, %entry ], [ %j, %loop ]
  %j = sub i8 %i, 1
  <<|%q = udiv i8 1, %i>>
  br label %loop
}

;; wrong: a callee with no effects may spin
declare void @spin() memory(none) nounwind norecurse
define void @f() <<|mustprogress>> {
  call void @spin()
  ret void
}

;; right: the original's `readonly` holds of the same accesses
define i8 @f(ptr readonly %p) {
  %q = call ptr @same(ptr %p)
  %v = load i8, ptr <<%q|%p>>
  ret i8 %v
}

;; wrong: a store of what was there breaks `readonly`
define void @f(ptr readonly %p, ptr %q) {
  %v = load i8, ptr %p
  <<|store i8 %v, ptr %p>>
  call void @any(ptr %p)
  ret void
}

;; wrong: a store of what was there breaks `memory(read)`
define i8 @f() memory(read) {
  %v = load i8, ptr @g
  <<|store i8 %v, ptr @g>>
  ret i8 %v
}

;; wrong: a load breaks `writeonly`
define void @f(ptr writeonly %p) {
  store i8 1, ptr %p
  <<|%v = load i8, ptr %p>>
  call void @any(ptr %p)
  ret void
}

;; wrong: a load of a global breaks `memory(argmem)`
define void @f(ptr %p) memory(argmem: readwrite) {
  <<|%v = load i8, ptr @g>>
  call void @any(ptr %p)
  ret void
}

;; right: the original breaks `readonly`
define void @f(ptr readonly %p) {
  <<store i8 1, ptr %p|>>
  <<ret void|unreachable>>
}

;; wrong: `readonly` says nothing of another parameter
define void @f(ptr readonly %p, ptr %q) {
  <<store i8 1, ptr %q|>>
  ret void
}

;; wrong: `memory(argmem)` allows a store through a parameter
define void @f(ptr %p) memory(argmem: write) {
  <<store i8 1, ptr %p|>>
  ret void
}

;; right: `noalias` keeps a store from a load
define i8 @f(ptr noalias %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  <<%v = load i8, ptr %p|>>
  ret i8 <<%v|1>>
}

;; wrong: the parameters may alias
define i8 @f(ptr <<|noalias>> %p, ptr %q) {
  store i8 1, ptr %p
  %v = load i8, ptr %q
  ret i8 %v
}

;; wrong: a new store may break `noalias`
define i8 @f(ptr noalias %p) {
  %v = load i8, ptr @g
  <<|store i8 %v, ptr @g>>
  %w = load i8, ptr %p
  ret i8 %w
}

;; wrong: a pointer is stored in spite of `captures`
define void @f(ptr captures(none) %p, ptr %q) {
  store ptr <<poison|%p>>, ptr %q
  ret void
}

;; right: a store to what is dead on return may go
define void @f(ptr dead_on_return %p) {
  <<store i8 1, ptr %p|>>
  ret void
}

;; wrong: another object is not dead on return
define void @f(ptr dead_on_return %p, ptr %q) {
  <<store i8 1, ptr %q|>>
  ret void
}

;; wrong: a callee sees what is dead only later
define void @f(ptr dead_on_return %p) {
  <<store i8 1, ptr %p|>>
  call void @any(ptr %p)
  ret void
}

;; wrong: a `tail` call is given a slot
define void @f() {
  %s = alloca i8
  <<|tail>> call void @any(ptr %s)
  ret void
}

;; wrong: a `tail` call can reach a slot that has escaped
define void @f() {
  %s = alloca i8
  call void @any(ptr %s)
  <<|tail>> call void @any(ptr null)
  ret void
}

;; wrong: the parameters of an inner call alias
define internal void @inner(ptr <<|noalias>> %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  ret void
}
define void @f() {
  call void @inner(ptr @g, ptr @g)
  ret void
}

;; wrong: an inner call makes its result poison
define internal void @inner(ptr <<|dead_on_return>> %p) {
  ret void
}
define void @f() {
  call void @inner(ptr @g)
  ret void
}

;; wrong: a declaration gains an attribute, and a call goes
declare void @h() <<|nounwind willreturn memory(none)>>
define void @f() {
  <<call void @h()|>>
  ret void
}

;; wrong: a declaration changes how it is called
declare <<|fastcc>> void @h()
define void @f() {
  call <<|fastcc>> void @h()
  ret void
}

;; wrong: a declaration changes how a value is passed
declare void @h(i8 <<signext|zeroext>>)
define void @f(i8 %x) {
  call void @h(i8 <<signext|zeroext>> %x)
  ret void
}

;; wrong: a declared global becomes constant
@e = external <<global|constant>> i8
define i8 @f() {
  %v = load i8, ptr @e
  ret i8 %v
}

;; wrong: a declared global becomes larger
@e = external global <<i8|i16>>, align 2
define i8 @f() {
  <<%v = load i8, ptr @e|%w = load i16, ptr @e>>
  ret i8 0
}

;; wrong: a declared global becomes more aligned
@e = external global i32, align <<1|4>>
define i32 @f() {
  %v = load i32, ptr @e, align <<1|4>>
  ret i32 %v
}

;; wrong: a new call claims `noalias`, which only the original's callee did
define internal void @inner(ptr <<noalias|>> %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  ret void
}
define void @f(ptr noalias %p) {
  store i8 1, ptr @g
  store i8 2, ptr @g
  <<|call void @inner(ptr noalias @g, ptr @g)>>
  ret void
}

;; right: a function only reads its copy of an argument
define i8 @f(ptr <<|readonly>> byval([2 x i8]) %p) <<|memory(argmem: read)>> {
  %q = getelementptr i8, ptr %p, i64 1
  %v = load i8, ptr %q
  ret i8 %v
}

;; wrong: a function writes its copy of an argument
define void @f(ptr <<|readonly>> byval([2 x i8]) %p) {
  %q = getelementptr i8, ptr %p, i64 1
  store i8 1, ptr %q
  ret void
}

;; wrong: a callee may write the copy of an argument
define void @f(ptr <<|readonly>> byval(i8) %p) {
  call void @any(ptr %p)
  ret void
}

;; right: a store to bytes that die on return
define void @f(ptr dead_on_return(4) %p) {
  <<store i32 1, ptr %p|>>
  ret void
}

;; wrong: a store that reaches past the bytes that die on return
define void @f(ptr dead_on_return(3) %p) {
  <<store i32 1, ptr %p|>>
  ret void
}

;; wrong: more bytes die on return
define void @f(ptr dead_on_return(<<2|4>>) %p) {
  store i32 1, ptr %p
  ret void
}
