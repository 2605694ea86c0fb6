; RUN: llc-22 -mtriple=riscv64 -O2 < %s
; This should compile, but `typepromotion` writes `%r = and i32 %0, i64 %1`, and llc aborts on the invalid IR.
; Confirmed by running the command.

define i64 @f(i8 %x, i1 %c, ptr %out) {
entry:
  br label %loop
loop:
  %p = phi i16 [ 0, %entry ], [ 1, %loop ]
  %z = zext i16 %p to i64
  %wide = zext i8 %x to i32
  %a = trunc i32 %wide to i8
  %b = trunc i16 %p to i8
  %r = and i8 %a, %b
  store i8 %r, ptr %out
  br i1 %c, label %loop, label %exit
exit:
  ret i64 %z
}
