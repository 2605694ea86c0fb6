; RUN: opt-22 -S -passes=loop-vectorize -mtriple=x86_64 -mcpu=skylake-avx512 < %s
; opt dies of SIGSEGV in `VPTransformState::get`. It does not if %from advances in one step, or is not used
; after the loop. Confirmed by running the command.

define ptr @f(ptr %p, ptr %q, ptr %r) {
entry:
  br label %loop
loop:
  %offset = phi i64 [ 0, %entry ], [ %offset.next, %loop ]
  %from = phi ptr [ %p, %entry ], [ %from.next, %loop ]
  %to = phi ptr [ %q, %entry ], [ %to.next, %loop ]
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %to.next = getelementptr i8, ptr %to, i64 1
  %half = getelementptr i8, ptr %from, i64 2
  %x = load i32, ptr %from
  %other = getelementptr inbounds i8, ptr %r, i64 %offset
  %unused = load i32, ptr %other
  store i32 %x, ptr %to.next
  %from.next = getelementptr i8, ptr %half, i64 2
  store i32 0, ptr %to.next
  %offset.next = add i64 %offset, 8
  %next = add i64 %i, 4
  %more = icmp ne i64 %next, 0
  br i1 %more, label %loop, label %exit
exit:
  ret ptr %from.next
}
