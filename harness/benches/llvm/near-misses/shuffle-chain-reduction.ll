; RUN: opt -S -passes=vector-combine -mtriple=x86_64-unknown-linux-gnu < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/200778

define i32 @fold3(<3 x i32> %v) {
  %s1 = shufflevector <3 x i32> %v, <3 x i32> poison, <3 x i32> <i32 1, i32 2, i32 poison>
  %t1 = or <3 x i32> %v, %s1
  %s2 = shufflevector <3 x i32> %t1, <3 x i32> poison, <3 x i32> <i32 1, i32 poison, i32 poison>
  %t2 = or <3 x i32> %t1, %s2
  %res = extractelement <3 x i32> %t2, i64 0
  ret i32 %res
}
