; RUN: opt-22 -S -passes=memcpyopt < %s
; @f(%p, 1, poison) should leave one byte of poison at %p, and then 15 of `undef`. The pass makes the `memcpy`
; a `memset` of all 16 bytes to %x, and poison may not stand for `undef`. Confirmed by this argument on the
; output of opt.

define void @f(ptr %p, i64 %n, i8 %x) {
  %buffer = alloca [16 x i8]
  call void @llvm.memset.p0.i64(ptr %buffer, i8 %x, i64 %n, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %buffer, i64 16, i1 false)
  ret void
}
