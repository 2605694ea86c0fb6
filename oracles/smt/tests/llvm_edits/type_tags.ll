; What `!tbaa` claims of an access.

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"short", !1, i64 0}
!10 = !{!1, !1, i64 0}
!20 = !{!2, !2, i64 0}
!30 = !{!3, !3, i64 0}
!40 = !{i64 0, i64 4, !20}

;; wrong: a tag is added
define void @f(ptr %p) {
  store i32 0, ptr %p<<|, !tbaa !20>>
  ret void
}

;; wrong: a tag is exchanged, and each file has only one
define void @f(ptr %p) {
  store i32 0, ptr %p, !tbaa <<!20|!30>>
  ret void
}

;; wrong: a tag is narrowed
define i32 @f(ptr %p) {
  %v = load i32, ptr %p, !tbaa <<!10|!20>>
  ret i32 %v
}

;; right: a tag is widened
define i32 @f(ptr %p) {
  %v = load i32, ptr %p, !tbaa <<!20|!10>>
  ret i32 %v
}

;; right: the tags come in another order
define void @f(ptr %p, ptr %q) {
  <<%a = load i16, ptr %q, !tbaa !30|>>
  store i32 0, ptr %p, !tbaa !20
  ret void
}

;; wrong: a volatile access gains a tag
define void @f(ptr %p) {
  store volatile i32 0, ptr %p<<|, !tbaa !20>>
  ret void
}

;; wrong: a fill gains a tag
define void @f(ptr %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false)<<|, !tbaa !20>>
  ret void
}

;; wrong: a copy gains the tags of fields
define void @f(ptr %p, ptr %q) {
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 4, i1 false)<<|, !tbaa.struct !40>>
  ret void
}

;; right: a fill with a tag becomes a store with that tag
define void @f(ptr %p) {
  <<call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false)|store i32 0, ptr %p, align 1>>, !tbaa !20
  ret void
}

;; wrong: a slot is accessed as two types
define i32 @f() {
  %s = alloca i32
  store i32 1, ptr %s, !tbaa !20
  %v = load i32, ptr %s, !tbaa <<!20|!30>>
  ret i32 %v
}
