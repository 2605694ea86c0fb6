; RUN: llc-22 -mtriple=riscv64 -O2 -global-isel < %s
; @f(255, false) should give -1. GlobalISel takes the two sides for the same value, and keeps the one with
; `nsw`. It then folds the `sext` away, so the code is only `ret`, and gives 255. It is the same on AArch64.
; Confirmed by running the code under qemu.

define i64 @f(i64 %x, i1 %c) {
  %plain = trunc i64 %x to i8
  %flagged = trunc nsw i64 %x to i8
  %chosen = select i1 %c, i8 %flagged, i8 %plain
  %r = sext i8 %chosen to i64
  ret i64 %r
}
