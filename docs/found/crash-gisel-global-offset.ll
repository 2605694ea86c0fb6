; RUN: llc-22 -mtriple=aarch64 -O2 -global-isel < %s
; This should compile, but llc dies of a segmentation fault in AArch64PreLegalizerCombiner. The G_GLOBAL_VALUE
; of @g is the last instruction of the entry block. With a store of a constant through %p, a G_CONSTANT
; follows it, and it compiles. Confirmed by running the command.

@g = internal global [16 x i8] zeroinitializer

define ptr @f(i1 %c) {
entry:
  br label %loop
loop:
  br i1 %c, label %exit, label %loop
exit:
  %p = getelementptr i8, ptr @g, i64 1
  ret ptr %p
}
