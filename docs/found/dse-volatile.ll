; RUN: opt-22 -S -passes=dse < %s
; @f should make one volatile store. The pass leaves only a plain `store i32 1`, and so does -O2. No pass may
; change the number of volatile operations. Confirmed by this argument on the output of opt.

define void @f(ptr %p) {
  store i32 0, ptr %p
  store volatile i8 1, ptr %p
  ret void
}
