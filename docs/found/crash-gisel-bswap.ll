; RUN: llc-22 -mtriple=riscv64 -O2 -global-isel < %s
; This should compile, but llc dies of a segmentation fault. After the legalizer, -verify-machineinstrs finds
; a register that is read and never defined. Two calls of `bitreverse` on one i64 do the same. Both compile
; with -enable-cse-in-legalizer=0 or -mattr=+zbb. Confirmed by running the command.

define i64 @f(ptr %p) {
  %r = call i64 @llvm.bswap.i64(i64 0)
  store i64 0, ptr %p
  ret i64 %r
}
