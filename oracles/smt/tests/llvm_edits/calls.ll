; Calls of functions that are only declared.

@g = global i8 0
declare void @any(ptr)
declare void @other()
declare i8 @get()
declare ptr @find()
declare i8 @pure(i8) nounwind willreturn memory(none)
declare i8 @reads(ptr) nounwind willreturn memory(read)
declare i8 @reads_argument(ptr) nounwind willreturn memory(argmem: read)
declare i8 @reads_hidden() nounwind willreturn memory(inaccessiblemem: read)
declare void @tick() nofree nounwind willreturn memory(inaccessiblemem: readwrite)
declare void @fills(ptr) nounwind willreturn memory(argmem: write)
declare void @may_stay() nounwind memory(none)
declare void @may_throw() willreturn memory(none)
declare void @borrows(ptr captures(none))
declare void @keeps_to_read(ptr captures(address, read_provenance))
declare i32 @__gxx_personality_v0(...)

;; wrong: a call is dropped
define void @f() {
  <<call void @tick()|>>
  ret void
}

;; wrong: a call is repeated
define void @f() {
  call void @tick()
  <<|call void @tick()>>
  ret void
}

;; wrong: calls are exchanged
define void @f() {
  <<call void @tick()|>>
  call void @other()
  <<|call void @tick()>>
  ret void
}

;; wrong: two calls give two results
define i8 @f() {
  %a = call i8 @get()
  %b = call i8 @get()
  ret i8 <<%a|%b>>
}

;; right: a pure call is dropped
define void @f(i8 %x) {
  <<%a = call i8 @pure(i8 %x)|>>
  ret void
}

;; right: a pure call is shared
define i8 @f(i8 %x) {
  %a = call i8 @pure(i8 %x)
  call void @other()
  <<%b = call i8 @pure(i8 %x)|>>
  ret i8 <<%b|%a>>
}

;; wrong: a pure call gets another argument
define i8 @f(i8 %x, i8 %y) {
  %a = call i8 @pure(i8 <<%x|%y>>)
  ret i8 %a
}

;; wrong: a pure call is speculated
define i8 @f(i1 %c) {
  <<|%a = call i8 @pure(i8 0)>>
  br i1 %c, label %yes, label %no
yes:
  <<%a = call i8 @pure(i8 0)|>>
  ret i8 %a
no:
  ret i8 0
}

;; wrong: a call that may never return is dropped
define void @f() {
  <<call void @may_stay()|>>
  ret void
}

;; wrong: a call that may unwind is dropped
define void @f() {
  <<call void @may_throw()|>>
  ret void
}

;; wrong: a division moves above a call that may never return
define i8 @f(i8 %x) {
  <<|%q = udiv i8 1, %x>>
  call void @may_stay()
  <<%q = udiv i8 1, %x|>>
  ret i8 %q
}

;; right: a division moves above a call that returns
define i8 @f(i8 %x) {
  <<|%q = udiv i8 1, %x>>
  call void @tick()
  <<%q = udiv i8 1, %x|>>
  ret i8 %q
}

;; wrong: a store moves below a call that may unwind
define void @f() {
  <<store i8 1, ptr @g|>>
  call void @may_throw()
  <<|store i8 1, ptr @g>>
  ret void
}

;; wrong: a store moves below a call that may read it
define void @f(ptr %p) {
  <<store i8 1, ptr %p|>>
  call void @other()
  store i8 1, ptr %p
  ret void
}

;; right: a store moves below a call that cannot see it
define void @f(ptr %p) {
  <<store i8 1, ptr %p|>>
  call void @tick()
  <<|store i8 1, ptr %p>>
  ret void
}

;; wrong: a reading call moves above a store
define i8 @f(ptr %p) {
  <<store i8 1, ptr @g|>>
  %a = call i8 @reads(ptr %p)
  <<|store i8 1, ptr @g>>
  ret i8 %a
}

;; wrong: a call that reads its argument moves above a store that may alias it
define i8 @f(ptr %p, ptr %q) {
  <<store i8 1, ptr %q|>>
  %a = call i8 @reads_argument(ptr %p)
  <<|store i8 1, ptr %q>>
  ret i8 %a
}

;; wrong: a reading call is shared across a store to a slot
define i8 @f() {
  %s = alloca i8
  %a = call i8 @reads_argument(ptr captures(none) %s)
  store i8 1, ptr %s
  <<%b = call i8 @reads_argument(ptr captures(none) %s)|>>
  ret i8 <<%b|%a>>
}

;; wrong: a call that reads hidden state is shared across one that writes it
define i8 @f() {
  %a = call i8 @reads_hidden()
  call void @tick()
  <<%b = call i8 @reads_hidden()|>>
  ret i8 <<%b|%a>>
}

;; wrong: a load is shared across a call that writes what may alias it
define i8 @f(ptr %p) {
  %a = load i8, ptr @g
  call void @fills(ptr %p)
  <<%b = load i8, ptr @g|>>
  ret i8 <<%b|%a>>
}

;; wrong: a call may leave unwritten what it may write
define void @f(ptr %p) {
  <<store i8 1, ptr %p|>>
  call void @fills(ptr %p)
  ret void
}

;; wrong: a load moves below a call that may free its object
define void @f(ptr %p) {
  %a = load i8, ptr %p
  call void @other()
  <<|%b = load i8, ptr %p>>
  ret void
}

;; right: a slot that was only lent is safe from later calls
define i8 @f() {
  %s = alloca i8
  call void @borrows(ptr %s)
  store i8 1, ptr %s
  call void @other()
  <<%v = load i8, ptr %s|>>
  ret i8 <<%v|1>>
}

;; wrong: a slot that has escaped is not
define i8 @f() {
  %s = alloca i8
  call void @any(ptr %s)
  store i8 1, ptr %s
  call void @other()
  <<%v = load i8, ptr %s|>>
  ret i8 <<%v|1>>
}

;; wrong: a slot that is lent may be written
define i8 @f() {
  %s = alloca i8
  store i8 1, ptr %s
  call void @borrows(ptr %s)
  <<%v = load i8, ptr %s|>>
  ret i8 <<%v|1>>
}

;; wrong: a slot that was kept for reading may be read later
define void @f() {
  %s = alloca i8
  call void @keeps_to_read(ptr %s)
  <<store i8 1, ptr %s|>>
  call void @other()
  ret void
}

;; wrong: a slot escapes through one that is lent
define i8 @f() {
  %s = alloca i8
  %t = alloca ptr
  store ptr %s, ptr %t
  call void @borrows(ptr %t)
  store i8 1, ptr %s
  call void @other()
  <<%v = load i8, ptr %s|>>
  ret i8 <<%v|1>>
}

;; wrong: a slot escapes as an integer
define i8 @f(ptr %p) {
  %s = alloca i8
  %i = ptrtoint ptr %s to i64
  store i64 %i, ptr %p
  store i8 1, ptr %s
  call void @other()
  <<%v = load i8, ptr %s|>>
  ret i8 <<%v|1>>
}

;; wrong: a slot escapes by a copy
define i8 @f(ptr %p) {
  %s = alloca i8
  %t = alloca ptr
  store ptr %s, ptr %t
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %t, i64 8, i1 false)
  store i8 1, ptr %s
  call void @other()
  <<%v = load i8, ptr %s|>>
  ret i8 <<%v|1>>
}

;; wrong: a call returns a slot that has escaped
define i8 @f() {
  %s = alloca i8
  call void @any(ptr %s)
  %q = call ptr @find()
  store i8 1, ptr %s
  store i8 2, ptr %q
  <<%v = load i8, ptr %s|>>
  ret i8 <<%v|1>>
}

;; wrong: two slots that escape become one
define void @f() {
  %s = alloca i8
  <<%t = alloca i8|>>
  call void @any(ptr %s)
  call void @any(ptr <<%t|%s>>)
  ret void
}

;; wrong: a slot that escapes loses its alignment
define void @f() {
  %s = alloca i32, align <<4|1>>
  call void @any(ptr %s)
  ret void
}

;; wrong: a slot that escapes shrinks
define void @f() {
  %s = alloca <<i32|i16>>, align 4
  call void @any(ptr %s)
  ret void
}

;; right: a choice of slots becomes a `select`
define void @f(i1 %c) {
  %s = alloca i8
  %t = alloca i8
  <<br i1 %c, label %one, label %two|%u = select i1 %c, ptr %s, ptr %t>>
  <<one:|>>
  call void @any(ptr <<%s|%u>>)
  ret void
two:
  call void @any(ptr %t)
  ret void
}

;; wrong: a copy for `byval` is not the object
declare void @by_value(ptr byval(i8))
define void @f(ptr %p) {
  store i8 <<1|2>>, ptr %p
  call void @by_value(ptr byval(i8) %p)
  store i8 0, ptr %p
  ret void
}

;; wrong: another function is called
define void @f(ptr %p, ptr %q) {
  call void <<%p|%q>>()
  ret void
}

;; right: a pointer is tested for a known function
define void @f(ptr %p) {
  <<|%c = icmp eq ptr %p, @other>>
  br i1 <<false|%c>>, label %yes, label %no
yes:
  call void @other()
  ret void
no:
  call void %p()
  ret void
}

;; wrong: an `invoke` loses its handler
define i8 @f() personality ptr @__gxx_personality_v0 {
  <<invoke void @other() to label %ok unwind label %pad|call void @other() br label %ok>>
ok:
  ret i8 0
pad:
  %e = landingpad { ptr, i32 } cleanup
  ret i8 1
}

;; wrong: a call gains a handler
define i8 @f() personality ptr @__gxx_personality_v0 {
  <<call void @other() br label %ok|invoke void @other() to label %ok unwind label %pad>>
ok:
  ret i8 0
pad:
  %e = landingpad { ptr, i32 } cleanup
  ret i8 0
}

;; wrong: a cleanup loses its store
define void @f() personality ptr @__gxx_personality_v0 {
  invoke void @other() to label %ok unwind label %pad
ok:
  ret void
pad:
  %e = landingpad { ptr, i32 } cleanup
  <<store i8 1, ptr @g|>>
  resume { ptr, i32 } %e
}

;; right: a callee that cannot unwind needs no handler
define i8 @f() personality ptr @__gxx_personality_v0 {
  <<invoke void @tick() to label %ok unwind label %pad|call void @tick() br label %ok>>
ok:
  ret i8 0
pad:
  %e = landingpad { ptr, i32 } cleanup
  ret i8 1
}

;; wrong: a function that escapes is changed
define internal i8 @callback() {
  ret i8 <<1|2>>
}
define void @f() {
  call void @any(ptr @callback)
  ret void
}

;; wrong: a callee may call back and change an internal global
@n = internal global i8 0
define i8 @f() {
  store i8 1, ptr @n
  call void @other()
  <<%v = load i8, ptr @n|>>
  ret i8 <<%v|1>>
}
define void @set() {
  store i8 2, ptr @n
  ret void
}

;; wrong: a constant that is passed is changed
@<<one|two>> = private constant i8 <<1|2>>
define void @f() {
  call void @any(ptr @<<one|two>>)
  ret void
}

;; refuted: one answer alone shows it
declare i32 @number()
define i1 @f() {
  %n = call i32 @number()
  %h = mul i32 %n, 2654435761
  %c = icmp eq i32 %h, 12345
  ret i1 <<false|%c>>
}

;; right: one export needs induction, and another the search
define i32 @count(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %c = icmp ult i32 %j, %n
  br i1 %c, label %loop, label %done
done:
  ret i32 %j
}
define void @f(i8 %x) {
  <<%a = call i8 @pure(i8 %x)|>>
  ret void
}

;; refuted: a function that only an exported table holds is changed
@table = constant ptr @callback
define internal i8 @callback() {
  ret i8 <<1|2>>
}
define void @one() {
  ret void
}
define void @two() {
  ret void
}

;; undecided: a function that never leaves the module is changed for arguments that it never gets
define internal i8 @one(i8 %x) {
  ret i8 <<%x|1>>
}
define internal i8 @two(i8 %x) {
  ret i8 2
}
define i8 @f(i1 %c) {
  %callee = select i1 %c, ptr @one, ptr @two
  %r = call i8 %callee(i8 1)
  ret i8 %r
}
