; The caller's memory.
@outer = external global i32
@total = internal global i8 0

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!2, !2, i64 0}
!4 = !{!"short", !1, i64 0}
!5 = !{!4, !4, i64 0}
!6 = !{!1, !1, i64 0}

; Two pointers may be one.
; expect alias: differs: returns 2, but after the edit it returns 1
define i8 @src_alias(ptr %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  %v = load i8, ptr %p
  ret i8 %v
}
define i8 @tgt_alias(ptr %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  %v = load i8, ptr %p
  ret i8 1
}

; Unless one is `noalias`.
; expect noalias: agrees
define i8 @src_noalias(ptr noalias %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  %v = load i8, ptr %p
  ret i8 %v
}
define i8 @tgt_noalias(ptr noalias %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  %v = load i8, ptr %p
  ret i8 1
}

; A caller need not keep a promise that the edit adds.
; expect noalias_added: differs: `noalias`
define i8 @src_noalias_added(ptr %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  %v = load i8, ptr %p
  ret i8 %v
}
define i8 @tgt_noalias_added(ptr noalias %p, ptr %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  %v = load i8, ptr %p
  ret i8 %v
}

; An `int` is not a `short`.
; expect types: agrees
define i32 @src_types(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store i16 2, ptr %q, !tbaa !5
  %v = load i32, ptr %p, !tbaa !3
  ret i32 %v
}
define i32 @tgt_types(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store i16 2, ptr %q, !tbaa !5
  %v = load i32, ptr %p, !tbaa !3
  ret i32 1
}

; But it is made of `char`s.
; expect character: differs: returns 2
define i32 @src_character(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store i16 2, ptr %q, !tbaa !6
  %v = load i32, ptr %p, !tbaa !3
  ret i32 %v
}
define i32 @tgt_character(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store i16 2, ptr %q, !tbaa !6
  %v = load i32, ptr %p, !tbaa !3
  ret i32 1
}

; A list is invented as it is walked, and gets the key that is looked for.
; expect list: agrees
define i32 @src_list(ptr noundef %list) {
entry:
  br label %head
head:
  %node = phi ptr [ %list, %entry ], [ %next, %step ]
  %count = phi i32 [ 0, %entry ], [ %more, %step ]
  %done = icmp eq ptr %node, null
  br i1 %done, label %missing, label %look
look:
  %field = getelementptr inbounds i8, ptr %node, i64 8
  %key = load i32, ptr %field
  %hit = icmp eq i32 %key, 123456789
  br i1 %hit, label %found, label %step
step:
  %next = load ptr, ptr %node
  %more = add i32 %count, 1
  br label %head
found:
  ret i32 %count
missing:
  ret i32 -1
}
define i32 @tgt_list(ptr noundef %list) {
entry:
  br label %head
head:
  %node = phi ptr [ %list, %entry ], [ %next, %step ]
  %count = phi i32 [ 0, %entry ], [ %more, %step ]
  %done = icmp eq ptr %node, null
  br i1 %done, label %missing, label %look
look:
  %field = getelementptr inbounds i8, ptr %node, i64 8
  %key = load i32, ptr %field
  %hit = icmp eq i32 %key, 123456789
  br i1 %hit, label %found, label %step
step:
  %next = load ptr, ptr %node
  %more = add i32 1, %count
  br label %head
found:
  ret i32 %count
missing:
  ret i32 -1
}

; The key must be found at a later node to show this.
; expect list_wrong: differs: i32 123456789
define i32 @src_list_wrong(ptr noundef %list) {
entry:
  br label %head
head:
  %node = phi ptr [ %list, %entry ], [ %next, %step ]
  %count = phi i32 [ 0, %entry ], [ %more, %step ]
  %done = icmp eq ptr %node, null
  br i1 %done, label %missing, label %look
look:
  %field = getelementptr inbounds i8, ptr %node, i64 8
  %key = load i32, ptr %field
  %hit = icmp eq i32 %key, 123456789
  br i1 %hit, label %found, label %step
step:
  %next = load ptr, ptr %node
  %more = add i32 %count, 1
  br label %head
found:
  ret i32 %count
missing:
  ret i32 -1
}
define i32 @tgt_list_wrong(ptr noundef %list) {
entry:
  br label %head
head:
  %node = phi ptr [ %list, %entry ], [ %next, %step ]
  %count = phi i32 [ 0, %entry ], [ %more, %step ]
  %done = icmp eq ptr %node, null
  br i1 %done, label %missing, label %look
look:
  %field = getelementptr inbounds i8, ptr %node, i64 8
  %key = load i32, ptr %field
  %hit = icmp eq i32 %key, 123456789
  br i1 %hit, label %found, label %step
step:
  %next = load ptr, ptr %node
  %more = add i32 %count, 1
  br label %head
found:
  ret i32 0
missing:
  ret i32 -1
}

; An object ends where the original stops reading.
; expect speculated: differs: is undefined
define i8 @src_speculated(ptr noundef nonnull %p) {
  %a = load i8, ptr %p
  ret i8 %a
}
define i8 @tgt_speculated(ptr noundef nonnull %p) {
  %a = load i8, ptr %p
  %q = getelementptr i8, ptr %p, i64 1
  %b = load i8, ptr %q
  ret i8 %a
}

; Unless it is said to be longer.
; expect dereferenceable: agrees
define i8 @src_dereferenceable(ptr dereferenceable(2) %p) {
  %a = load i8, ptr %p
  ret i8 %a
}
define i8 @tgt_dereferenceable(ptr dereferenceable(2) %p) {
  %a = load i8, ptr %p
  %q = getelementptr i8, ptr %p, i64 1
  %b = load i8, ptr %q
  ret i8 %a
}

; A pointer may have any alignment.
; expect misaligned: differs: `align`
define i32 @src_misaligned(ptr %p) {
  %v = load i32, ptr %p, align 2
  ret i32 %v
}
define i32 @tgt_misaligned(ptr %p) {
  %v = load i32, ptr %p, align 4
  ret i32 %v
}

; A pointer may point to a global.
; expect external: differs: (@outer)
define i32 @src_external(ptr %p) {
  store i32 1, ptr @outer
  store i32 2, ptr %p
  %v = load i32, ptr @outer
  ret i32 %v
}
define i32 @tgt_external(ptr %p) {
  store i32 1, ptr @outer
  store i32 2, ptr %p
  %v = load i32, ptr @outer
  ret i32 1
}

; Only equal values show this.
; expect tie: differs: returns 0, but after the edit it returns 1
define i1 @src_tie(ptr %p, ptr noalias %q) {
  %a = load i64, ptr %p
  %b = load i64, ptr %q
  %c = add i64 %b, 987654321
  %r = icmp ult i64 %a, %c
  ret i1 %r
}
define i1 @tgt_tie(ptr %p, ptr noalias %q) {
  %a = load i64, ptr %p
  %b = load i64, ptr %q
  %c = add i64 %b, 987654321
  %r = icmp ule i64 %a, %c
  ret i1 %r
}

; An internal global keeps what an earlier call left.
; expect earlier: differs: an earlier call was
define i8 @src_earlier() {
  %old = load i8, ptr @total
  %new = add i8 %old, 1
  store i8 %new, ptr @total
  ret i8 %new
}
define i8 @tgt_earlier() {
  %old = load i8, ptr @total
  %new = add i8 %old, 1
  store i8 %new, ptr @total
  ret i8 1
}

; A `byval` parameter is a copy.
; expect by_value: agrees
define void @src_by_value(ptr byval(i32) %p) {
  store i32 1, ptr %p
  ret void
}
define void @tgt_by_value(ptr byval(i32) %p) {
  ret void
}

; A `dereferenceable` result cannot be a slot.
; expect dangling: undecided
define dereferenceable(1) ptr @src_dangling() {
  %s = alloca i8
  ret ptr %s
}
define dereferenceable(1) ptr @tgt_dangling() {
  %s = alloca i8
  unreachable
}

; Passes copy a few bytes as one integer.
; expect partly_poison: agrees
define i8 @src_partly_poison(ptr noalias %p, ptr noalias %q) {
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 2, i1 false)
  %first = load i8, ptr %p
  ret i8 %first
}
define i8 @tgt_partly_poison(ptr noalias %p, ptr noalias %q) {
  %both = load i16, ptr %p, align 1
  store i16 %both, ptr %q, align 1
  %first = load i8, ptr %p
  ret i8 %first
}

; Passes delete a store of `undef`.
; expect undef_stored: agrees
define void @src_undef_stored(ptr %p) {
  %old = load i8, ptr %p
  store i8 undef, ptr %p
  ret void
}
define void @tgt_undef_stored(ptr %p) {
  ret void
}

; A global is the same object to an edit that no longer mentions it.
; expect unmentioned: agrees
define ptr @src_unmentioned(ptr %p) {
  %unused = load i32, ptr @outer
  ret ptr %p
}
define ptr @tgt_unmentioned(ptr %p) {
  ret ptr %p
}

@first = internal global i8 1
@second = internal global i8 2

; The world cannot know the address of an internal global.
; expect guessed: undecided
define i1 @src_guessed(ptr %p, i64 %number) {
  %unused = load i8, ptr @first
  %forged = inttoptr i64 %number to ptr
  %by_pointer = icmp eq ptr %p, @second
  %by_number = icmp eq ptr %forged, @second
  %r = or i1 %by_pointer, %by_number
  ret i1 %r
}
define i1 @tgt_guessed(ptr %p, i64 %number) {
  %forged = inttoptr i64 %number to ptr
  %by_pointer = icmp eq ptr %p, @second
  %by_number = icmp eq ptr %forged, @second
  %r = or i1 %by_pointer, %by_number
  ret i1 %r
}

; A copy that breaks `captures` is poison.
; expect captured: differs: leaves poison
define void @src_captured(ptr %p, ptr %q) {
  store ptr %p, ptr %q
  ret void
}
define void @tgt_captured(ptr captures(none) %p, ptr %q) {
  store ptr %p, ptr %q
  ret void
}

; Unless it is gone by the end.
; expect overwritten: agrees
define void @src_overwritten(ptr %p, ptr %q) {
  store ptr null, ptr %q
  ret void
}
define void @tgt_overwritten(ptr captures(none) %p, ptr %q) {
  store ptr %p, ptr %q
  store ptr null, ptr %q
  ret void
}

; Bytes that `initializes` names become `undef` unless they are written.
; expect uninitialized: differs: leaves undef
define void @src_uninitialized(ptr %p) {
  %all = load i16, ptr %p
  store i8 1, ptr %p
  ret void
}
define void @tgt_uninitialized(ptr initializes((0, 2)) %p) {
  store i8 1, ptr %p
  ret void
}

; It allows an earlier read through another pointer.
; expect read_past_initializes: agrees
define internal void @copy(ptr initializes((0, 1)) %to, ptr %from) {
  %byte = load i8, ptr %from
  store i8 %byte, ptr %to
  ret void
}
define i8 @src_read_past_initializes() {
  ret i8 5
}
define i8 @tgt_read_past_initializes() {
  %s = alloca i8
  store i8 5, ptr %s
  call void @copy(ptr %s, ptr %s)
  %r = load i8, ptr %s
  ret i8 %r
}

; An atomic update that states no alignment is aligned on its size.
; expect atomic: agrees
define i64 @src_atomic(ptr %p) {
  %old = atomicrmw add ptr %p, i64 1 seq_cst
  ret i64 %old
}
define i64 @tgt_atomic(ptr %p) {
  %old = atomicrmw add ptr %p, i64 1 seq_cst, align 8
  ret i64 %old
}

; An address with an even `undef` in it has a known bit, which says nothing against a real address.
; expect even_undef: agrees
@even = global [16 x i16] zeroinitializer
define void @src_even_undef(ptr %out) {
  %cell = getelementptr i16, ptr @even, i64 undef
  store ptr %cell, ptr %out
  ret void
}
define void @tgt_even_undef(ptr %out) {
  %cell = getelementptr i8, ptr @even, i64 10
  store ptr %cell, ptr %out
  ret void
}

; No object is that large, so the promise is false wherever it is reached.
; expect huge_promise: differs: undefined
define ptr @src_huge_promise(ptr noundef nonnull %p) {
  ret ptr %p
}
define ptr @tgt_huge_promise(ptr noundef nonnull dereferenceable(1099511627776) %p) {
  ret ptr %p
}
