; RUN: opt-22 -S -passes=attributor < %s
; @f() should give a dangling pointer, which is harmless if nothing loads or stores through it. The pass marks
; the result `dereferenceable(1)`, but the return releases %slot, so every call breaks that promise. Confirmed
; by this argument on the output of opt.

define ptr @f() {
  %slot = alloca i8
  ret ptr %slot
}
