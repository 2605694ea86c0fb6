; RUN: opt-22 -S -passes=loop-vectorize -force-vector-width=2 -force-vector-interleave=1 < %s
; %c is poison on the first trip and true on the last, so @f() should give 3. The pass keeps an %r in each of
; two lanes, and takes their `vector.reduce.smax`. The first lane stays poison, and so is the result.
; Confirmed by this argument on the output of opt.

define i32 @f() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %r = phi i32 [ -1, %entry ], [ %new, %loop ]
  %x = sub nuw i32 %i, 1
  %c = icmp eq i32 %x, 2
  %new = select i1 %c, i32 %i, i32 %r
  %next = add nuw nsw i32 %i, 1
  %done = icmp eq i32 %next, 4
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %new
}
