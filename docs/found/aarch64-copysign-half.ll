; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; `copysign` changes only the sign, so @f(0xH7C01, 1.0) should give 0xH7C01. The code converts to float and
; back, and gives 0xH7E01. Confirmed by running the code under qemu.

define half @f(half %x, half %y) {
  %r = call half @llvm.copysign.f16(half %x, half %y)
  ret half %r
}
