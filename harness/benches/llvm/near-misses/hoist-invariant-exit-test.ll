; RUN: opt -S -passes=loop-simplify < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/211413

define i32 @scan(i32 %n, i32 %k) {
entry:
  br label %head

head:
  %i = phi i32 [ 0, %entry ], [ %next, %tail ]
  %next = add i32 %i, 1
  %end = icmp uge i32 %i, %n
  br i1 %end, label %exit, label %body

body:
  %bits = call i32 @llvm.cttz.i32(i32 %k, i1 true)
  %stop = icmp eq i32 %i, %bits
  br i1 %stop, label %exit, label %tail

tail:
  br label %head

exit:
  ret i32 %i
}

declare i32 @llvm.cttz.i32(i32, i1)
