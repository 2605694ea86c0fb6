; RUN: opt-22 -S -passes=attributor < %s
; @g() should make one volatile store. The pass marks @f `memory(none)` and `willreturn`, and deletes the
; call. No pass may change the number of volatile operations. With a store to an argument, it infers
; `memory(argmem: readwrite)`. For both, `function-attrs` adds `inaccessiblemem: readwrite`. Confirmed by this
; argument on the output of opt.

define void @f() {
  %slot = alloca i8
  store volatile i8 0, ptr %slot
  ret void
}

define void @g() {
  call void @f()
  ret void
}
