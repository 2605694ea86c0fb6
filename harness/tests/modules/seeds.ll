; Functions with a little of everything, for mutations to start from.

@table = internal constant [4 x i16] [i16 1, i16 2, i16 3, i16 4]

declare void @sink(i32, ptr)
declare i32 @source()
declare i32 @personality(...)
declare i8 @llvm.umin.i8(i8, i8)
declare i32 @llvm.ctlz.i32(i32, i1)
declare {i32, i1} @llvm.sadd.with.overflow.i32(i32, i32)
declare float @llvm.fabs.f32(float)
declare i2 @llvm.scmp.i2.i32(i32, i32)
declare i16 @llvm.vector.reduce.add.v4i16(<4 x i16>)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.lifetime.start.p0(i64, ptr)

define dso_local zeroext i8 @peephole(i8 signext %x, i8 returned %y) local_unnamed_addr #0 section ".hot" {
  %m = call i8 @llvm.umin.i8(i8 %x, i8 127)
  %s = shl nuw i8 %m, 7
  %c = icmp ult i8 %s, %y
  %d = icmp ne i8 %x, 0
  %e = and i1 %c, %d
  %r = select i1 %e, i8 %s, i8 %y
  ret i8 %r
}

define i32 @checked(i32 %a, i32 %b) {
entry:
  %pair = call {i32, i1} @llvm.sadd.with.overflow.i32(i32 %a, i32 %b)
  %sum = extractvalue {i32, i1} %pair, 0
  %order = call i2 @llvm.scmp.i2.i32(i32 %a, i32 %b)
  %wide = sext i2 %order to i32
  switch i32 %wide, label %other [ i32 0, label %join
                                   i32 1, label %join
                                   i32 256, label %other ]
other:
  %zeros = call i32 @llvm.ctlz.i32(i32 %sum, i1 true)
  br label %join
join:
  %r = phi i32 [ %sum, %entry ], [ %sum, %entry ], [ %zeros, %other ]
  ret i32 %r
}

define i64 @floats(float %x, double %y) {
  %a = call nnan float @llvm.fabs.f32(float %x)
  %w = fpext float %a to double
  %p = fmul fast double %w, 2.500000e+00
  %c = fcmp olt double %p, %y
  %s = select i1 %c, double %p, double %y
  %b = bitcast double %s to i64
  ret i64 %b
}

define i16 @vectors(<4 x i16> %v, i16 %x) {
  %i = insertelement <4 x i16> %v, i16 %x, i32 1
  %s = shufflevector <4 x i16> %i, <4 x i16> zeroinitializer, <4 x i32> <i32 3, i32 poison, i32 4, i32 0>
  %a = add <4 x i16> %s, <i16 1, i16 1, i16 poison, i16 1>
  %r = call i16 @llvm.vector.reduce.add.v4i16(<4 x i16> %a)
  ret i16 %r
}

define void @memory(ptr noalias writeonly %to, ptr %from, i64 %n) {
entry:
  %slot = alloca { i32, i32 }, align 4
  call void @llvm.lifetime.start.p0(i64 8, ptr %slot)
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr %from, i64 8, i1 false)
  %field = getelementptr inbounds { i32, i32 }, ptr %slot, i64 0, i32 1
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %cell = getelementptr inbounds [4 x i16], ptr @table, i64 0, i64 %i
  %small = load i16, ptr %cell, align 2, !range !0
  %value = load atomic i32, ptr %field unordered, align 4
  %byte = trunc i16 %small to i8
  %low = call i8 @peephole(i8 %byte, i8 3)
  store i32 %value, ptr %to, align 4, !tbaa !1
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define i32 @throwing(ptr %p) personality ptr @personality {
entry:
  %first = invoke i32 @source() to label %done unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup
  call void @sink(i32 1, ptr nonnull %p)
  resume { ptr, i32 } %caught
done:
  %r = phi i32 [ %first, %entry ]
  %twice = mul i32 %r, 2
  ret i32 %twice
}

attributes #0 = { nounwind "frame-pointer"="all" }

!0 = !{i16 0, i16 9}
!1 = !{!2, !2, i64 0}
!2 = !{!"int", !3, i64 0}
!3 = !{!"root"}
