@table = constant [3 x i32] [i32 7, i32 8, i32 9]
@variable = global [3 x i32] [i32 7, i32 8, i32 9]
declare i1 @more()
declare void @use(i32)
declare void @keep(ptr)

;; right: a load from a constant is folded
define void @f() {
entry:
  br label %loop
loop:
  %x = load i32, ptr getelementptr (i8, ptr @table, i64 4)
  call void @use(i32 <<%x|8>>)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: it is folded to the next element
define i32 @f() {
  %x = load i32, ptr getelementptr (i8, ptr @table, i64 4)
  ret i32 <<%x|9>>
}

;; wrong: the global is no constant
define i32 @f() {
  %x = load i32, ptr @variable
  ret i32 <<%x|7>>
}

;; right: a copy from a constant becomes stores
define void @f(ptr noundef %p) {
entry:
  br label %loop
loop:
  <<call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr @table, i64 8, i1 false)|store i32 7, ptr %p, align 1
  %q = getelementptr i8, ptr %p, i64 4
  store i32 8, ptr %q, align 1>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: the stores leave out the end of the copy
define void @f(ptr noundef %p) {
  <<call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr @table, i64 6, i1 false)|store i32 7, ptr %p, align 1>>
  ret void
}

;; right: a short `memset` becomes stores
define void @f(ptr noundef %p) {
entry:
  br label %loop
loop:
  <<call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 4, i1 false)|store i32 16843009, ptr %p, align 1>>
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: the store does not repeat the byte
define void @f(ptr noundef %p) {
  <<call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 4, i1 false)|store i32 1, ptr %p, align 1>>
  ret void
}

;; right: a copy into a private slot becomes the loads that are made of it
define void @f(ptr noundef %p) {
entry:
  %s = alloca [2 x i32]
  br label %loop
loop:
  <<call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %p, i64 8, i1 false)|%x = load i32, ptr %p, align 1>>
  %again = call i1 @more()
  <<%x = load i32, ptr %s|>>
  call void @use(i32 %x)
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: the load comes after a call that may write the source
define void @f(ptr noundef %p) {
  %s = alloca [2 x i32]
  <<call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %p, i64 8, i1 false)|>>
  %again = call i1 @more()
  %x = load i32, ptr <<%s|%p>>, align 1
  call void @use(i32 %x)
  ret void
}

;; wrong: the slot escapes, and so all of the copy can be seen
define void @f(ptr noundef %p) {
  %s = alloca [2 x i32]
  <<call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %p, i64 8, i1 false)|%y = load i32, ptr %p, align 1
  store i32 %y, ptr %s>>
  %x = load i32, ptr %s
  call void @use(i32 %x)
  call void @keep(ptr %s)
  ret void
}

;; wrong: one poison byte would spoil all that a load and a store copy
define void @f(ptr noundef %p) {
  %s = alloca [2 x i8]
  store i8 poison, ptr %s
  %t = getelementptr i8, ptr %s, i64 1
  store i8 1, ptr %t
  <<call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %s, i64 2, i1 false)|%x = load i16, ptr %s, align 1
  store i16 %x, ptr %p, align 1>>
  ret void
}

;; right: a constant that is only loaded from becomes `unnamed_addr`
@own = internal <<|unnamed_addr>> constant [2 x i32] [i32 1, i32 2]
define void @f(i1 noundef %c) {
entry:
  br label %loop
loop:
  %i = zext i1 %c to i64
  %at = getelementptr i32, ptr @own, i64 %i
  %x = load i32, ptr %at
  call void @use(i32 %x)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; wrong: its address is passed out
@own = internal <<|unnamed_addr>> constant [2 x i32] [i32 1, i32 2]
define void @f() {
  call void @keep(ptr @own)
  ret void
}

;; wrong: where a step from it gives null says where it is
@own = internal <<|unnamed_addr>> constant i32 1
@twin = internal <<|unnamed_addr>> constant i32 1
define i1 @f(i64 noundef %x) {
  %p = getelementptr i8, ptr @own, i64 %x
  %q = getelementptr i8, ptr @twin, i64 %x
  %first = icmp eq ptr %p, null
  %second = icmp eq ptr %q, null
  %both = and i1 %first, %second
  ret i1 %both
}

;; undecided: a product of 131,072 factors does not overflow the stack
define i1 @f(i8 noundef %s0) {
  %s1 = mul i8 %s0, %s0
  %s2 = mul i8 %s1, %s1
  %s3 = mul i8 %s2, %s2
  %s4 = mul i8 %s3, %s3
  %s5 = mul i8 %s4, %s4
  %s6 = mul i8 %s5, %s5
  %s7 = mul i8 %s6, %s6
  %s8 = mul i8 %s7, %s7
  %s9 = mul i8 %s8, %s8
  %s10 = mul i8 %s9, %s9
  %s11 = mul i8 %s10, %s10
  %s12 = mul i8 %s11, %s11
  %s13 = mul i8 %s12, %s12
  %s14 = mul i8 %s13, %s13
  %s15 = mul i8 %s14, %s14
  %s16 = mul i8 %s15, %s15
  %s17 = mul i8 %s16, %s16
  %c = icmp slt i8 %s17, 18
  ret i1 <<%c|true>>
}
