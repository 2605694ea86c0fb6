; RUN: llc-22 -mtriple=x86_64-linux-gnu -O2 -global-isel < %s
; This should compile, but llc aborts with "Cannot emit physreg copy instruction". Confirmed by running the
; command.

declare half @g()

define void @f(ptr %p) {
  %r = call half @g()
  store half %r, ptr %p
  ret void
}
