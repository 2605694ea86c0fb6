; RUN: llc-22 -mtriple=riscv64 -O2 -global-isel < %s
; @f() should give 0xfdffffffffffffff. The code is `li a0, -1` and `ret`. Confirmed by running the code under
; qemu.

define i64 @f() {
  %r = call i64 @llvm.bswap.i64(i64 -3)
  ret i64 %r
}
