; RUN: llc-22 -mtriple=x86_64 -O2 -global-isel < %s
; @f() should give 7. The code is `movzbl g@GOTPCREL, %eax`, which neither adds %rip nor loads the address
; from the GOT, and dies of a segmentation fault. The code is the same with -relocation-model=pic. Confirmed
; by running the code.

@g = global i8 7

define i8 @f() {
  %r = load i8, ptr @g
  ret i8 %r
}
