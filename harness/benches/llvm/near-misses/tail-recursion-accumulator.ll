; RUN: opt -S -passes=tailcallelim < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/200624

define i8 @scale(i8 %n, i8 %k) {
entry:
  %done = icmp eq i8 %n, 0
  br i1 %done, label %base, label %step

base:
  ret i8 %k

step:
  %less = add i8 %n, -1
  %rest = call i8 @scale(i8 %less, i8 %k)
  %all = mul i8 %rest, %n
  ret i8 %all
}
