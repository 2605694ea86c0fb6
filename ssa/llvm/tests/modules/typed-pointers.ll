%node = type { %node*, i32 (i8*, ...)*, i8 addrspace(2)** }

@list = global [2 x %node] zeroinitializer
@link = global %node** getelementptr inbounds ([2 x %node], [2 x %node]* @list, i32 0, inrange i32 1, i32 0)
@folded = global i32 select (i1 icmp ult (i64 ptrtoint ([2 x %node]* @list to i64), i64 64), i32 1, i32 udiv (i32 ptrtoint (%node*** @link to i32), i32 3))
@bytes = alias i8, bitcast ([2 x %node]* @list to i8*)

declare void @llvm.write_register.i64(metadata, i64)

define i32 @walk(%node* nocapture %0) {
  %2 = alloca i8
  %3 = getelementptr %node, %node* %0, i64 0, i32 1
  %4 = load i32 (i8*, ...)*, i32 (i8*, ...)** %3
  call void @llvm.write_register.i64(metadata !{!"sp"}, i64 0)
  br label %loop

loop:
  %5 = tail call i32 (i8*, ...) %4(i8* %2)
  br i1 undef, label %loop, label %6

6:
  ret i32 %5
}

uselistorder_bb @walk, %loop, { 1, 0 }
