; A little of everything that ties one part of a module to another.
source_filename = "mixed.c"
target datalayout = "e-m:e-i64:64-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%pair = type { i32, [4 x i64] }
$shared = comdat any

@table = internal constant [2 x ptr] [ptr blockaddress(@jumps, %left), ptr blockaddress(@jumps, %right)]
@state = global %pair zeroinitializer, align 8
@local = thread_local global i32 7
@other_name = alias i32 (i32), ptr @shared
@llvm.used = appending global [1 x ptr] [ptr @jumps], section "llvm.metadata"

define linkonce_odr i32 @shared(i32 returned %x) #0 comdat {
  ret i32 %x
}

define internal noundef i64 @widen(i32 %x) {
  %wide = zext nneg i32 %x to i64
  %big = mul nuw i64 %wide, 1000
  ret i64 %big
}

define i32 @jumps(i64 %index, i32 %x) {
entry:
  %slot = getelementptr inbounds [2 x ptr], ptr @table, i64 0, i64 %index
  %target = load ptr, ptr %slot, align 8, !nonnull !0
  indirectbr ptr %target, [label %left, label %right]
left:
  switch i32 %x, label %right [
    i32 1, label %join
    i32 257, label %join
  ], !prof !1
right:
  %address = call ptr @llvm.threadlocal.address.p0(ptr @local)
  %seen = load atomic i32, ptr %address seq_cst, align 4
  br label %join
join:
  %result = phi i32 [ %x, %left ], [ %x, %left ], [ %seen, %right ]
  %next = musttail call i32 @jumps(i64 %index, i32 %result)
  ret i32 %next
}

define i64 @unwinds(i32 %n, ptr %callback) personality ptr @personality !dbg !5 {
entry:
  %buffer = alloca %pair, align 8
  call void @llvm.lifetime.start.p0(ptr %buffer), !dbg !7
  call void @llvm.memset.p0.i64(ptr align 8 %buffer, i8 0, i64 40, i1 false), !dbg !7
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %answer, %again ]
    #dbg_value(i32 %i, !8, !DIExpression(), !7)
  %answer = invoke i32 %callback(i32 %i) to label %again unwind label %cleanup, !dbg !7
again:
  %wide = call i64 @widen(i32 %answer), !dbg !7
  %field = getelementptr inbounds %pair, ptr %buffer, i64 0, i32 1, i64 %wide
  store volatile i64 %wide, ptr %field, align 8
  %more = icmp slt i32 %answer, %n, !dbg !7
  br i1 %more, label %loop, label %done, !llvm.loop !9
cleanup:
  %exception = landingpad { ptr, i32 } cleanup
  %lanes = insertelement <2 x i32> poison, i32 %i, i64 0
  %spread = shufflevector <2 x i32> %lanes, <2 x i32> poison, <2 x i32> <i32 0, i32 0>
  store <2 x i32> %spread, ptr @state, align 8
  resume { ptr, i32 } %exception
done:
  %total = load i64, ptr %field, align 8
  call void @llvm.lifetime.end.p0(ptr %buffer), !dbg !7
  ret i64 %total
unreached:
  %half = fdiv fast double 1.0, 2.0
  br label %done
}

declare i32 @personality(...)
declare ptr @llvm.threadlocal.address.p0(ptr)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1 immarg)

attributes #0 = { noinline optnone "frame-pointer"="all" }

!llvm.module.flags = !{!2}
!llvm.dbg.cu = !{!3}

!0 = !{}
!1 = !{!"branch_weights", i32 1, i32 2, i32 3}
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DICompileUnit(language: DW_LANG_C11, file: !4, producer: "a compiler", emissionKind: FullDebug)
!4 = !DIFile(filename: "mixed.c", directory: "/")
!5 = distinct !DISubprogram(name: "unwinds", file: !4, type: !6, spFlags: DISPFlagDefinition, unit: !3, retainedNodes: !{!8})
!6 = !DISubroutineType(types: !0)
!7 = !DILocation(line: 2, column: 3, scope: !5)
!8 = !DILocalVariable(name: "counter", scope: !5, file: !4, line: 2)
!9 = distinct !{!9, !7}
