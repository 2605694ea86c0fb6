; RUN: opt-22 -S -passes=tailcallelim < %s
; @f(0) calls @f(-1), which should exit with 0 before anything is divided. The pass moves the division above the
; call, so the program divides by zero and dies of SIGFPE. Confirmed by running it on the host before and after
; the pass.

declare void @exit(i32)

define i32 @f(i32 %n) {
entry:
  %done = icmp slt i32 %n, 0
  br i1 %done, label %stop, label %step
stop:
  call void @exit(i32 0)
  unreachable
step:
  %less = sub i32 %n, 1
  %rest = call i32 @f(i32 %less)
  %part = udiv i32 100, %n
  %r = add i32 %rest, %part
  ret i32 %r
}
