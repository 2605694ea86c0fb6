target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@a1 = global [8 x i64] [i64 7, i64 -3, i64 -3, i64 -3, i64 -3, i64 -3, i64 -3, i64 -3], align 16

define i64 @f2(i64 %p3, i64 %p4) {
b0:
  %v3 = mul i64 %p3, %p4
  %v6 = sdiv i64 %v3, 7
  %v7 = mul i64 %v6, 7
  %v8 = sub i64 %v3, %v7
  %v10 = icmp slt i64 %v8, 0
  br i1 %v10, label %then, label %else
then:
  %v11 = sub i64 0, %v8
  br label %join
else:
  br label %join
join:
  %v34 = phi i64 [ %v11, %then ], [ %v8, %else ]
  %v13 = load i64, ptr @a1, align 1
  %v42 = icmp uge i64 %v34, %v13
  br i1 %v42, label %b4, label %b5
b4:
  call void @exit(i32 104)
  unreachable
b5:
  %v14 = mul i64 %v34, 8
  %v15 = getelementptr i8, ptr @a1, i64 %v14
  %v16 = getelementptr i8, ptr %v15, i64 8
  %v17 = load i64, ptr %v16, align 1
  %v18 = sub i64 %v3, %v17
  %v19 = mul i64 %p3, 31
  %v20 = add i64 %v19, %p4
  %v21 = mul i64 %v20, 31
  %v22 = add i64 %v21, 2147483649
  %v23 = mul i64 %v22, 31
  %v24 = add i64 %v23, %v18
  ret i64 %v24
}

define i64 @f8(i64 %p9, i64 %p10, i64 %p11, i64 %p12) {
b0:
  %v6 = sub i64 %p12, 22443
  %v7 = sub i64 %p11, %v6
  %v8 = mul i64 %p9, 31
  %v9 = add i64 %v8, %p10
  %v10 = mul i64 %v9, 31
  %v11 = add i64 %v10, %v7
  %v12 = mul i64 %v11, 31
  %v13 = add i64 %v12, %p12
  %v14 = mul i64 %v13, 31
  %v15 = add i64 %v14, %p11
  %v16 = mul i64 %v15, 31
  %v17 = add i64 %v16, 3
  ret i64 %v17
}

define i64 @f(i64 %p15, i64 %p16, i64 %p17) {
b0:
  %v3 = add i64 %p15, %p16
  %v6 = mul i64 %p15, 31
  %v7 = add i64 %v6, %p17
  %v8 = mul i64 %v7, 31
  %v9 = add i64 %v8, %p16
  %v10 = mul i64 %v9, 31
  %v11 = add i64 %v10, %v3
  %v12 = call i64 @f2(i64 %p17, i64 %v3)
  %v13 = add i64 %v11, %v12
  %v14 = call i64 @f8(i64 %p15, i64 %p17, i64 %v3, i64 %p16)
  %v15 = add i64 %v13, %v14
  ret i64 %v15
}

define i32 @main() {
b0:
  %v4 = call i64 @f(i64 49180247472, i64 0, i64 -1)
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v4)
  %v6 = getelementptr i8, ptr @a1, i64 0
  %v7 = load i64, ptr %v6, align 1
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v7)
  %v9 = getelementptr i8, ptr @a1, i64 8
  %v10 = load i64, ptr %v9, align 1
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v10)
  %v12 = getelementptr i8, ptr @a1, i64 16
  %v13 = load i64, ptr %v12, align 1
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v13)
  %v15 = getelementptr i8, ptr @a1, i64 24
  %v16 = load i64, ptr %v15, align 1
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v16)
  %v18 = getelementptr i8, ptr @a1, i64 32
  %v19 = load i64, ptr %v18, align 1
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v19)
  %v21 = getelementptr i8, ptr @a1, i64 40
  %v22 = load i64, ptr %v21, align 1
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v22)
  %v24 = getelementptr i8, ptr @a1, i64 48
  %v25 = load i64, ptr %v24, align 1
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v25)
  %v27 = getelementptr i8, ptr @a1, i64 56
  %v28 = load i64, ptr %v27, align 1
  call i32 (ptr, ...) @printf(ptr @.line, i64 %v28)
  ret i32 0
}

@.line = private constant [6 x i8] c"%lld\0A\00"
declare i32 @printf(ptr, ...) nomerge
declare void @exit(i32) noreturn
