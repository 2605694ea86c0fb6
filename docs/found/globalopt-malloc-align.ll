; RUN: opt-22 -S -passes=globalopt < %s
; @f(false) should give 1. The pass puts the memory in an [8 x i8] global with no alignment, and keeps `align
; 4` on the accesses. To overstate an alignment is undefined. Confirmed by this argument on the output of opt.

@g = internal global ptr null

define i32 @f(i1 %second) {
  %new = call ptr @malloc(i64 8)
  store ptr %new, ptr @g
  %p = load ptr, ptr @g
  %i = zext i1 %second to i64
  %q = getelementptr i32, ptr %p, i64 %i
  store i32 1, ptr %q, align 4
  %r = load i32, ptr %q, align 4
  ret i32 %r
}

declare noalias ptr @malloc(i64) allockind("alloc,uninitialized") allocsize(0)
