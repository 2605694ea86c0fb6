; RUN: opt-22 -S -passes=attributor < %s
; @f() should call @g and return. Without `noundef`, a null that is passed as `nonnull` is only poison, and @g
; need not use it. The pass makes the body of @f `unreachable`. Confirmed by this argument on the output of opt.

declare void @g(ptr nonnull)

define void @f() {
  call void @g(ptr null)
  ret void
}
