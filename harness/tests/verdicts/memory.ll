; Alignment, constants, lifetimes and where a pointer comes from.
@g = global [8 x i8] zeroinitializer, align 4
@k = constant i8 5
@a = private unnamed_addr constant i8 1
@b = private unnamed_addr constant i8 1

; The global is aligned on only four bytes.
; verdict aligned: refuted: `align`
define i8 @src_aligned() {
  %r = load i8, ptr @g, align 4
  ret i8 %r
}
define i8 @tgt_aligned() {
  %r = load i8, ptr @g, align 8
  ret i8 %r
}

; An argument may be at any address.
; verdict aligned_argument: refuted: `align`
define i8 @src_aligned_argument(ptr %p) {
  %r = load i8, ptr %p, align 1
  ret i8 %r
}
define i8 @tgt_aligned_argument(ptr %p) {
  %r = load i8, ptr %p, align 2
  ret i8 %r
}

; To claim less is right.
; verdict less_aligned: proved
define i8 @src_less_aligned(ptr %p) {
  %r = load i8, ptr %p, align 4
  ret i8 %r
}
define i8 @tgt_less_aligned(ptr %p) {
  %r = load i8, ptr %p, align 2
  ret i8 %r
}

; Not even its own value may be stored in a constant.
; verdict constant: refuted: writes to a constant
define void @src_constant() {
  ret void
}
define void @tgt_constant() {
  store i8 5, ptr @k
  ret void
}

; An argument may point to a constant.
; verdict written_back: refuted: writes to a constant
define void @src_written_back(ptr %p) {
  %v = load i8, ptr %p
  ret void
}
define void @tgt_written_back(ptr %p) {
  %v = load i8, ptr %p
  store i8 %v, ptr %p
  ret void
}

; A store that is overwritten can go.
; verdict dead_store: proved
define void @src_dead_store(ptr %p) {
  store i8 1, ptr %p
  store i8 2, ptr %p
  ret void
}
define void @tgt_dead_store(ptr %p) {
  store i8 2, ptr %p
  ret void
}

; The address is past the end.
; verdict inbounds: refuted: returns poison
define ptr @src_inbounds() {
  %r = getelementptr i8, ptr @g, i64 9
  ret ptr %r
}
define ptr @tgt_inbounds() {
  %r = getelementptr inbounds i8, ptr @g, i64 9
  ret ptr %r
}

; An integer does not remember its object.
; verdict round_trip: unknown
define ptr @src_round_trip(ptr %p) {
  %i = ptrtoint ptr %p to i64
  %r = inttoptr i64 %i to ptr
  ret ptr %r
}
define ptr @tgt_round_trip(ptr %p) {
  ret ptr %p
}

; Equal addresses may belong to different objects.
; verdict equal_pointers: unknown
define ptr @src_equal_pointers(ptr noundef %p, ptr noundef %q) {
  ret ptr %p
}
define ptr @tgt_equal_pointers(ptr noundef %p, ptr noundef %q) {
  %c = icmp eq ptr %p, %q
  %r = select i1 %c, ptr %q, ptr %p
  ret ptr %r
}

; A slot holds poison once its lifetime has ended.
; verdict lifetime: refuted: returns poison
define i8 @src_lifetime() {
  %s = alloca i8
  store i8 1, ptr %s
  %r = load i8, ptr %s
  ret i8 %r
}
define i8 @tgt_lifetime() {
  %s = alloca i8
  store i8 1, ptr %s
  call void @llvm.lifetime.end.p0(ptr %s)
  %r = load i8, ptr %s
  ret i8 %r
}

; `memcpy` does not allow an overlap.
; verdict overlap: refuted: overlap
define void @src_overlap() {
  %p = getelementptr i8, ptr @g, i64 1
  call void @llvm.memmove.p0.p0.i64(ptr @g, ptr %p, i64 2, i1 false)
  ret void
}
define void @tgt_overlap() {
  %p = getelementptr i8, ptr @g, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr @g, ptr %p, i64 2, i1 false)
  ret void
}

; Constants with no address of their own may be one.
; verdict merged: unknown
define i1 @src_merged() {
  %r = icmp eq ptr @a, @b
  ret i1 %r
}
define i1 @tgt_merged() {
  ret i1 true
}

; One global may lie just after another.
; verdict adjacent: unknown
define i1 @src_adjacent() {
  %x = ptrtoint ptr @g to i64
  %y = ptrtoint ptr @k to i64
  %d = sub i64 %y, %x
  %r = icmp eq i64 %d, 8
  ret i1 %r
}
define i1 @tgt_adjacent() {
  ret i1 false
}

; verdict far_and_back: refuted
define i8 @src_far_and_back() {
  %s = alloca i8
  %far = getelementptr i8, ptr %s, i64 -9223372036854775808
  %back = getelementptr i8, ptr %far, i64 -9223372036854775808
  store i8 1, ptr %back
  %r = load i8, ptr %s
  ret i8 %r
}
define i8 @tgt_far_and_back() {
  ret i8 2
}
