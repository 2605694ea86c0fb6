; Each lane is a value of its own, and a masked lane touches no memory.

; expect poison_stays_in_its_lane: differs: returns
define i8 @src_poison_stays_in_its_lane(<4 x i8> noundef %v) {
  %a = add <4 x i8> %v, <i8 1, i8 poison, i8 1, i8 1>
  %r = extractelement <4 x i8> %a, i32 0
  ret i8 %r
}
define i8 @tgt_poison_stays_in_its_lane(<4 x i8> noundef %v) {
  ret i8 0
}

; expect cast_spreads_poison: agrees
define i32 @src_cast_spreads_poison(<4 x i8> noundef %v) {
  %a = insertelement <4 x i8> %v, i8 poison, i32 2
  %r = bitcast <4 x i8> %a to i32
  ret i32 %r
}
define i32 @tgt_cast_spreads_poison(<4 x i8> noundef %v) {
  ret i32 7
}

; expect casts_lowest_first: agrees
define i8 @src_casts_lowest_first(<4 x i8> noundef %v) {
  %r = extractelement <4 x i8> %v, i32 0
  ret i8 %r
}
define i8 @tgt_casts_lowest_first(<4 x i8> noundef %v) {
  %a = bitcast <4 x i8> %v to i32
  %r = trunc i32 %a to i8
  ret i8 %r
}

; expect gains_a_poison_lane: differs: poison
define <4 x i8> @src_gains_a_poison_lane(<4 x i8> noundef %v, <4 x i8> noundef %w) {
  %r = shufflevector <4 x i8> %v, <4 x i8> %w, <4 x i32> <i32 0, i32 5, i32 2, i32 7>
  ret <4 x i8> %r
}
define <4 x i8> @tgt_gains_a_poison_lane(<4 x i8> noundef %v, <4 x i8> noundef %w) {
  %r = shufflevector <4 x i8> %v, <4 x i8> %w, <4 x i32> <i32 0, i32 5, i32 poison, i32 7>
  ret <4 x i8> %r
}

; expect divides_by_one_zero: differs: divides by zero
define i8 @src_divides_by_one_zero(<4 x i8> noundef %v) {
  %r = extractelement <4 x i8> %v, i32 0
  ret i8 %r
}
define i8 @tgt_divides_by_one_zero(<4 x i8> noundef %v) {
  %d = udiv <4 x i8> %v, <i8 1, i8 0, i8 1, i8 1>
  %r = extractelement <4 x i8> %d, i32 0
  ret i8 %r
}

; expect indexes_past_the_end: differs: poison
define i8 @src_indexes_past_the_end(<4 x i8> noundef %v, i8 noundef %i) {
  %k = and i8 %i, 3
  %r = extractelement <4 x i8> %v, i8 %k
  ret i8 %r
}
define i8 @tgt_indexes_past_the_end(<4 x i8> noundef %v, i8 noundef %i) {
  %r = extractelement <4 x i8> %v, i8 %i
  ret i8 %r
}

; expect reduces_a_mask: agrees
define i1 @src_reduces_a_mask(<4 x i1> noundef %m) {
  %r = call i1 @llvm.vector.reduce.or.v4i1(<4 x i1> %m)
  ret i1 %r
}
define i1 @tgt_reduces_a_mask(<4 x i1> noundef %m) {
  %b = bitcast <4 x i1> %m to i4
  %r = icmp ne i4 %b, 0
  ret i1 %r
}

; expect drops_a_mask: differs: undefined
define <4 x i8> @src_drops_a_mask(ptr noundef %p, <4 x i1> noundef %m) {
  %r = call <4 x i8> @llvm.masked.load.v4i8.p0(ptr %p, <4 x i1> %m, <4 x i8> zeroinitializer)
  ret <4 x i8> %r
}
define <4 x i8> @tgt_drops_a_mask(ptr noundef %p, <4 x i1> noundef %m) {
  %a = load <4 x i8>, ptr %p, align 1
  %r = select <4 x i1> %m, <4 x i8> %a, <4 x i8> zeroinitializer
  ret <4 x i8> %r
}

; expect gathers_a_row: agrees
define <4 x i8> @src_gathers_a_row(ptr noundef %p, <4 x i1> noundef %m) {
  %r = call <4 x i8> @llvm.masked.load.v4i8.p0(ptr %p, <4 x i1> %m, <4 x i8> zeroinitializer)
  ret <4 x i8> %r
}
define <4 x i8> @tgt_gathers_a_row(ptr noundef %p, <4 x i1> noundef %m) {
  %q = getelementptr i8, ptr %p, <4 x i64> <i64 0, i64 1, i64 2, i64 3>
  %r = call <4 x i8> @llvm.masked.gather.v4i8.v4p0(<4 x ptr> %q, i32 1, <4 x i1> %m, <4 x i8> zeroinitializer)
  ret <4 x i8> %r
}

; expect scatters_in_order: agrees
define void @src_scatters_in_order(ptr noundef %p, <2 x i8> noundef %v) {
  %q = getelementptr i8, ptr %p, <2 x i64> zeroinitializer
  call void @llvm.masked.scatter.v2i8.v2p0(<2 x i8> %v, <2 x ptr> %q, <2 x i1> splat (i1 true))
  ret void
}
define void @tgt_scatters_in_order(ptr noundef %p, <2 x i8> noundef %v) {
  %last = extractelement <2 x i8> %v, i32 1
  store i8 %last, ptr %p
  ret void
}

; expect assumes_a_vscale: differs: vscale is 2
define i8 @src_assumes_a_vscale() {
  %s = call <vscale x 2 x i8> @llvm.stepvector.nxv2i8()
  %r = call i8 @llvm.vector.reduce.add.nxv2i8(<vscale x 2 x i8> %s)
  ret i8 %r
}
define i8 @tgt_assumes_a_vscale() {
  ret i8 1
}

; expect counts_lanes: agrees
define i8 @src_counts_lanes() {
  %r = call i8 @llvm.vector.reduce.add.nxv2i8(<vscale x 2 x i8> splat (i8 1))
  ret i8 %r
}
define i8 @tgt_counts_lanes() {
  %n = call i8 @llvm.vscale.i8()
  %r = shl i8 %n, 1
  ret i8 %r
}

; expect assumes_no_overlap: differs: poison
define i8 @src_assumes_no_overlap(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p
  %r = load i8, ptr %q
  ret i8 %r
}
define i8 @tgt_assumes_no_overlap(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p, !alias.scope !0
  %r = load i8, ptr %q, !noalias !0
  ret i8 %r
}

; expect relies_on_scopes: agrees
define i8 @src_relies_on_scopes(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p, !alias.scope !0
  %r = load i8, ptr %q, !noalias !0
  ret i8 %r
}
define i8 @tgt_relies_on_scopes(ptr noundef %p, ptr noundef %q) {
  %r = load i8, ptr %q
  store i8 1, ptr %p
  ret i8 %r
}

; expect crosses_a_declaration: differs: returns
define i8 @src_crosses_a_declaration(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p, !alias.scope !0
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  %r = load i8, ptr %q, !noalias !0
  ret i8 %r
}
define i8 @tgt_crosses_a_declaration(ptr noundef %p, ptr noundef %q) {
  %r = load i8, ptr %q
  store i8 1, ptr %p
  ret i8 %r
}

define internal i8 @read(ptr %p) {
  %r = load i8, ptr %p
  ret i8 %r
}

; expect call_assumes_no_overlap: differs: poison
define i8 @src_call_assumes_no_overlap(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p
  %r = call i8 @read(ptr %q)
  ret i8 %r
}
define i8 @tgt_call_assumes_no_overlap(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p, !alias.scope !0
  %r = call i8 @read(ptr %q), !noalias !0
  ret i8 %r
}

; expect scopes_end_with_the_call: agrees
define i8 @src_scopes_end_with_the_call(ptr noundef %p) {
  %s = alloca i8
  store i8 1, ptr %p
  store i8 2, ptr %s
  %r = load i8, ptr %p
  ret i8 %r
}
define i8 @tgt_scopes_end_with_the_call(ptr noundef %p) {
  %s = alloca i8
  store i8 1, ptr %p, !alias.scope !0
  store i8 2, ptr %s
  %unused = call i8 @read(ptr %s), !noalias !0
  %r = load i8, ptr %p
  ret i8 %r
}

declare void @outside(ptr) nounwind willreturn

; expect relies_on_the_scopes_of_a_call: agrees
define void @src_relies_on_the_scopes_of_a_call(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p, !alias.scope !0
  call void @outside(ptr %q), !noalias !0
  store i8 2, ptr %p, !alias.scope !0
  ret void
}
define void @tgt_relies_on_the_scopes_of_a_call(ptr noundef %p, ptr noundef %q) {
  call void @outside(ptr %q)
  store i8 2, ptr %p
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
