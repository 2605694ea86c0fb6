; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; @f(%p, 1, 2, 3) should store the bytes 1, 2 and 3. The code never reads %y or %z, and stores 1, 0 and 0. It
; is right with i16 in place of i12. Confirmed by running the code under qemu.

define void @f(ptr %p, i12 %x, i12 %y, i12 %z) {
  %one = insertelement <3 x i12> poison, i12 %x, i64 0
  %two = insertelement <3 x i12> %one, i12 %y, i64 1
  %v = insertelement <3 x i12> %two, i12 %z, i64 2
  %r = trunc <3 x i12> %v to <3 x i8>
  store <3 x i8> %r, ptr %p
  ret void
}
