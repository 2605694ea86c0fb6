; RUN: opt-22 -S -passes=loop-predication < %s
; Each `and` uses the one before it twice, and `ScalarEvolution::isImpliedCond` follows every path through them.
; So each one doubles the time, which is about a second for a chain that ends at %c22. It is the same with
; -passes=indvars. Confirmed by running the command, which was stopped after five seconds.

define void @f(i32 %length, i32 %n, i1 %c0) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %c1 = icmp ult i32 %i, %length
  %c2 = and i1 %c1, %c0
  %c3 = and i1 %c2, %c2
  %c4 = and i1 %c3, %c3
  %c5 = and i1 %c4, %c4
  %c6 = and i1 %c5, %c5
  %c7 = and i1 %c6, %c6
  %c8 = and i1 %c7, %c7
  %c9 = and i1 %c8, %c8
  %c10 = and i1 %c9, %c9
  %c11 = and i1 %c10, %c10
  %c12 = and i1 %c11, %c11
  %c13 = and i1 %c12, %c12
  %c14 = and i1 %c13, %c13
  %c15 = and i1 %c14, %c14
  %c16 = and i1 %c15, %c15
  %c17 = and i1 %c16, %c16
  %c18 = and i1 %c17, %c17
  %c19 = and i1 %c18, %c18
  %c20 = and i1 %c19, %c19
  %c21 = and i1 %c20, %c20
  %c22 = and i1 %c21, %c21
  %c23 = and i1 %c22, %c22
  %c24 = and i1 %c23, %c23
  %c25 = and i1 %c24, %c24
  %c26 = and i1 %c25, %c25
  %c27 = and i1 %c26, %c26
  %c28 = and i1 %c27, %c27
  %c29 = and i1 %c28, %c28
  %c30 = and i1 %c29, %c29
  %c31 = and i1 %c30, %c30
  %c32 = and i1 %c31, %c31
  call void (i1, ...) @llvm.experimental.guard(i1 %c32) [ "deopt"() ]
  %next = add nuw i32 %i, 1
  %more = icmp ule i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

declare void @llvm.experimental.guard(i1, ...)
