; Promises about what a function does.
@g = global i8 0
@p = global ptr null
declare void @exit(i32)

define internal i8 @peek(ptr %p) {
  %r = load i8, ptr %p
  ret i8 %r
}

; A caller could pass `undef` before.
; verdict noundef: refuted: a known value is required
define i8 @src_noundef(i8 %a) {
  ret i8 0
}
define i8 @tgt_noundef(i8 noundef %a) {
  ret i8 0
}

; It writes a global.
; verdict memory: refuted: writes memory that its attributes rule out
define void @src_memory() {
  store i8 1, ptr @g
  ret void
}
define void @tgt_memory() memory(read) {
  store i8 1, ptr @g
  ret void
}

; It does no more than it says.
; verdict true_memory: proved
define i8 @src_true_memory(ptr %p) {
  %r = call i8 @peek(ptr %p)
  ret i8 %r
}
define i8 @tgt_true_memory(ptr readonly captures(none) %p) memory(argmem: read) nofree norecurse nounwind willreturn {
  %r = tail call i8 @peek(ptr %p)
  ret i8 %r
}

; The function writes through the pointer.
; verdict readonly: refuted: its attributes rule out
define void @src_readonly(ptr %p) {
  store i8 1, ptr %p
  ret void
}
define void @tgt_readonly(ptr readonly %p) {
  store i8 1, ptr %p
  ret void
}

; The pointer is kept.
; verdict captures: refuted: leaves poison
define void @src_captures(ptr %p) {
  store ptr %p, ptr @p
  ret void
}
define void @tgt_captures(ptr captures(none) %p) {
  store ptr %p, ptr @p
  ret void
}

; A `tail` call may not see its caller's slots.
; verdict tail: refuted: its attributes rule out
define i8 @src_tail() {
  %s = alloca i8
  store i8 1, ptr %s
  %r = call i8 @peek(ptr %s)
  ret i8 %r
}
define i8 @tgt_tail() {
  %s = alloca i8
  store i8 1, ptr %s
  %r = tail call i8 @peek(ptr %s)
  ret i8 %r
}

; It ends the program.
; verdict willreturn: refuted: `willreturn`
define void @src_willreturn() {
  call void @exit(i32 3)
  unreachable
}
define void @tgt_willreturn() willreturn {
  call void @exit(i32 3)
  unreachable
}

; The original breaks its own promise, so nothing is asked of the edit.
; verdict broken_before: unknown
define i8 @src_broken_before() memory(none) {
  %r = load i8, ptr @g
  ret i8 %r
}
define i8 @tgt_broken_before() memory(none) {
  ret i8 7
}

define internal i8 @listed() {
  ret i8 1
}
define internal i8 @unlisted() {
  ret i8 2
}

; verdict callees: refuted
define i8 @src_callees(i1 noundef %c) {
  %f = select i1 %c, ptr @listed, ptr @unlisted
  %r = call i8 %f()
  ret i8 %r
}
define i8 @tgt_callees(i1 noundef %c) {
  %f = select i1 %c, ptr @listed, ptr @unlisted
  %r = call i8 %f(), !callees !{ptr @listed}
  ret i8 %r
}
