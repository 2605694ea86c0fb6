target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define i32 @main() {
b0:
  %v1 = call i8 @f()
  %v3 = sext i8 %v1 to i64
  call i32 (i8*, ...) @printf(i8* getelementptr ([6 x i8], [6 x i8]* @.line, i64 0, i64 0), i64 %v3)
  ret i32 0
}

@.line = private constant [6 x i8] c"%lld\0A\00"
declare i32 @printf(i8*, ...) nomerge
declare i8 @f()
