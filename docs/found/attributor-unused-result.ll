; RUN: opt-22 -S -passes=attributor < %s
; @f() should store 0 and return. The pass makes @g return `undef`, since nothing uses the result, and also
; marks that result `dereferenceable(1)`. That implies `noundef`, so the call is undefined. Confirmed by this
; argument on the output of opt.

@a = external global i8

define internal ptr @g() {
  store i8 0, ptr @a
  ret ptr @a
}

define void @f() {
  %unused = call ptr @g()
  ret void
}
