; RUN: opt-22 -S -passes=attributor < %s
; @f() should store 0 and return. The pass passes `undef` to @g, which does not use it, and also marks that
; argument `dereferenceable(1)`. That implies `noundef`, so the call is undefined. Confirmed by this argument on
; the output of opt.

@a = external global i8

define void @g(ptr %unused) {
  store i8 0, ptr @a
  ret void
}

define void @f() {
  call void @g(ptr @a)
  ret void
}
