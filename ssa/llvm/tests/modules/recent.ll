source_filename = "a \22quoted\22 \\ name"
target datalayout = "e-m:e-i64:64-i128:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm ".globl marker"

%pair = type { i32, ptr }
%"odd name" = type <{ i8, [2 x %pair] }>
%hidden = type opaque
%0 = type {}

$group = comdat any
$own = comdat largest

@0 = private unnamed_addr constant [3 x i8] c"a\0A\00", align 1
@own = weak_odr hidden thread_local(initialexec) global i32 -1, section ".tdata", comdat, align 4, !note !0 #1
@outside = external addrspace(1) externally_initialized global %pair, code_model "large", no_sanitize_address
@table = internal constant [2 x ptr] [ptr blockaddress(@jumps, %2), ptr getelementptr inbounds nuw inrange(-1, 2) (i8, ptr @0, i64 1)], comdat($group)
@packed = global %"odd name" <{ i8 undef, [2 x %pair] zeroinitializer }>
@numbers = global { double, half, x86_fp80, i200, %0 } { double -1.500000e+00, half 0xH3C00, x86_fp80 0xK3FFF8000000000000000, i200 340282366920938463463374607431768211456, %0 {} }
@distance = global i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @jumps to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@signed = global ptr ptrauth (ptr @distance, i32 0)
@second = alias i8, getelementptr (i8, ptr @0, i64 1)
@chosen = ifunc void (), ptr @resolve

declare !note !0 extern_weak i32 @variadic(ptr noundef captures(address, ret: address, provenance), ...) #0

declare i32 @personality(...)

declare target("spirv.Image", float, 1, 0) @image(<vscale x 2 x i8>)

declare void @llvm.assume(i1)

define ptr @resolve() prefix i32 7 {
  ret ptr no_cfi @jumps
}

define internal cc 10 range(i32 0, 9) i32 @arithmetic(i32 signext %0, <2 x float> nofpclass(nan inf) %v) unnamed_addr #0 section "hot" align 16 gc "shadow-stack" !dbg !4 {
    #dbg_value(!DIArgList(i32 %0, i32 1), !6, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus), !7)
  %2 = add nuw nsw i32 %0, 1, !dbg !7
  %"a b" = icmp samesign ult i32 %2, 9
  %f = fadd nnan ninf <2 x float> %v, splat (float 1.000000e+00)
  %n = fneg fast <2 x float> %f
  %c = fcmp nsz true <2 x float> %f, %n
  %e = extractelement <2 x i1> %c, i32 0
  %i = insertelement <2 x i1> <i1 true, i1 poison>, i1 %e, i64 1
  %s = shufflevector <2 x i1> %i, <2 x i1> poison, <4 x i32> zeroinitializer
  %b = bitcast <4 x i1> %s to i4
  %z = zext nneg i4 %b to i32
  %r = select i1 %"a b", i32 %z, i32 %2
  %frozen = freeze i32 %r
  ret i32 %frozen
  uselistorder i32 %2, { 1, 0 }
}

define void @memory(ptr byval(%pair) align 8 %p, ptr initializes((0, 4), (8, 12)) %q, i64 %n) {
entry:
  %slot = alloca %pair, i64 %n, align 8
  %far = alloca i8, addrspace(5)
  %field = getelementptr inbounds %pair, ptr %slot, i64 0, i32 1, !note !0
  %x = load atomic volatile i32, ptr %p syncscope("singlethread") acquire, align 4, !range !1
  store volatile i32 %x, ptr %field
  fence seq_cst
  %both = cmpxchg weak ptr %q, i32 0, i32 %x acq_rel monotonic, align 4
  %old = extractvalue { i32, i1 } %both, 0, !note !{}
  %new = insertvalue { i32, i1 } %both, i1 false, 1
  %max = atomicrmw volatile umax ptr %q, i32 %old release
  %next = va_arg ptr %q, double
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8), "cold"() ]
  %count = notail call i32 (ptr, ...) @variadic(ptr nonnull @0, double %next) nounwind "key"="value"
  unreachable
}

define i32 @forward(ptr %p, ...) {
  %1 = musttail call i32 (ptr, ...) @variadic(ptr %p, ...)
  ret i32 %1
}

define void @jumps(ptr %0) {
  indirectbr ptr %0, [label %2, label %"3"]

2:
  %3 = phi i8 [ 0, %1 ], [ %3, %2 ]
  switch i8 %3, label %2 [
    i8 1, label %"3"
  ]

"3":
  callbr void asm sideeffect "jmp ${0:l}", "!i"()
          to label %end [label %"3"]

end:
  ret void
}

define void @unwinds() personality ptr @personality {
  %1 = invoke i32 (ptr, ...) @variadic(ptr null) #1
          to label %done unwind label %pad

pad:
  %thrown = landingpad { ptr, i32 }
          cleanup
          catch ptr null
          filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %thrown

done:
  ret void
}

define void @funclets(i1 %c) personality ptr @personality {
  invoke void @chosen()
          to label %done unwind label %dispatch

dispatch:
  %choice = catchswitch within none [label %handler] unwind label %clean

handler:
  %caught = catchpad within %choice [ptr null, i32 64]
  catchret from %caught to label %done

clean:
  %pad = cleanuppad within none []
  cleanupret from %pad unwind to caller

done:
  br i1 %c, label %done, label %done, !llvm.loop !8
}

attributes #0 = { nounwind memory(read, argmem: readwrite) alignstack=8 allockind("alloc,zeroed") "frame-pointer"="all" }
attributes #1 = { "flag" }

!llvm.module.flags = !{!2}
!llvm.dbg.cu = !{!3}
!odd\20name = !{!9}

!0 = !{!"text", null, ptr @own, !{}}
!1 = !{i32 0, i32 2}
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DICompileUnit(language: DW_LANG_C11, file: !5, emissionKind: FullDebug)
!4 = distinct !DISubprogram(name: "f", scope: null, type: !DISubroutineType(types: !{}), flags: DIFlagPrototyped | DIFlagArtificial, spFlags: DISPFlagDefinition, unit: !3)
!5 = !DIFile(filename: "a.c", directory: "")
!6 = !DILocalVariable(name: "x", scope: !4)
!7 = !DILocation(line: 1, column: 2, scope: !4)
!8 = distinct !{!8}
!9 = !GenericDINode(tag: DW_TAG_entry_point, header: "h", operands: {!0, null})

^0 = module: (path: "a.o", hash: (0, 0, 0, 0, 0))
^1 = blockcount: 0
