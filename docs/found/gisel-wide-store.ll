; RUN: llc-22 -mtriple=x86_64 -O2 -global-isel < %s
; A store of an i40 writes five bytes. The code stores with `movq`, which writes eight, so with %x as 0 it
; turns eight bytes of 0xFF into eight zeros. Confirmed by running the code.

define void @f(ptr %p, i33 %x) {
  %wide = zext i33 %x to i40
  store i40 %wide, ptr %p, align 1
  ret void
}
