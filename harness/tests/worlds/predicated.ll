; A lane of a `vp` intrinsic is on if its mask says so, and it comes before the explicit length.

; expect loads_up_to_the_length: agrees
define <4 x i8> @src_loads_up_to_the_length(ptr noundef %p, i2 noundef %n) {
  %last = zext i2 %n to i32
  %length = add i32 %last, 1
  %r = call <4 x i8> @llvm.vp.load.v4i8.p0(ptr align 1 %p, <4 x i1> splat (i1 true), i32 %length)
  ret <4 x i8> %r
}
define <4 x i8> @tgt_loads_up_to_the_length(ptr noundef %p, i2 noundef %n) {
  %last = zext i2 %n to i32
  %length = add i32 %last, 1
  %m = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 0, i32 %length)
  %r = call <4 x i8> @llvm.masked.load.v4i8.p0(ptr %p, <4 x i1> %m, <4 x i8> zeroinitializer)
  ret <4 x i8> %r
}

; expect needs_the_lanes_past_the_length: differs: poison
define <2 x i8> @src_needs_the_lanes_past_the_length(ptr noundef %p) {
  %r = call <2 x i8> @llvm.masked.load.v2i8.p0(ptr %p, <2 x i1> <i1 true, i1 false>, <2 x i8> zeroinitializer)
  ret <2 x i8> %r
}
define <2 x i8> @tgt_needs_the_lanes_past_the_length(ptr noundef %p) {
  %r = call <2 x i8> @llvm.vp.load.v2i8.p0(ptr align 1 %p, <2 x i1> splat (i1 true), i32 1)
  ret <2 x i8> %r
}

; expect stores_with_a_stride: agrees
define void @src_stores_with_a_stride(ptr noundef %p) {
  %q = getelementptr i8, ptr %p, i64 3
  store i8 1, ptr %q
  store i8 2, ptr %p
  ret void
}
define void @tgt_stores_with_a_stride(ptr noundef %p) {
  %q = getelementptr i8, ptr %p, i64 3
  call void @llvm.experimental.vp.strided.store.v4i8.p0.i32(<4 x i8> <i8 1, i8 2, i8 3, i8 4>, ptr align 1 %q, i32 -3, <4 x i1> splat (i1 true), i32 2)
  ret void
}

; expect merges_and_reduces: agrees
define i8 @src_merges_and_reduces(<4 x i8> noundef %v, <4 x i1> noundef %m, i2 noundef %n) {
  %length = zext i2 %n to i32
  %kept = call <4 x i8> @llvm.vp.merge.v4i8(<4 x i1> %m, <4 x i8> %v, <4 x i8> zeroinitializer, i32 %length)
  %sum = call i8 @llvm.vector.reduce.add.v4i8(<4 x i8> %kept)
  %r = add i8 %sum, 5
  ret i8 %r
}
define i8 @tgt_merges_and_reduces(<4 x i8> noundef %v, <4 x i1> noundef %m, i2 noundef %n) {
  %length = zext i2 %n to i32
  %r = call i8 @llvm.vp.reduce.add.v4i8(i8 5, <4 x i8> %v, <4 x i1> %m, i32 %length)
  ret i8 %r
}

; expect is_too_long: differs: undefined
define i8 @src_is_too_long(<2 x i8> noundef %v) {
  %r = call i8 @llvm.vp.reduce.or.v2i8(i8 0, <2 x i8> %v, <2 x i1> splat (i1 true), i32 2)
  ret i8 %r
}
define i8 @tgt_is_too_long(<2 x i8> noundef %v) {
  %r = call i8 @llvm.vp.reduce.or.v2i8(i8 0, <2 x i8> %v, <2 x i1> splat (i1 true), i32 3)
  ret i8 %r
}

; expect reverses_within_the_length: agrees
define <8 x i8> @src_reverses_within_the_length(<8 x i8> noundef %v) {
  %r = shufflevector <8 x i8> %v, <8 x i8> poison, <8 x i32> <i32 2, i32 1, i32 0, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison>
  ret <8 x i8> %r
}
define <8 x i8> @tgt_reverses_within_the_length(<8 x i8> noundef %v) {
  %r = call <8 x i8> @llvm.experimental.vp.reverse.v8i8(<8 x i8> %v, <8 x i1> splat (i1 true), i32 3)
  ret <8 x i8> %r
}

; expect splices_at_the_first_length: agrees
define <4 x i8> @src_splices_at_the_first_length(<4 x i8> noundef %v, <4 x i8> noundef %w) {
  %r = shufflevector <4 x i8> %v, <4 x i8> %w, <4 x i32> <i32 2, i32 4, i32 5, i32 6>
  ret <4 x i8> %r
}
define <4 x i8> @tgt_splices_at_the_first_length(<4 x i8> noundef %v, <4 x i8> noundef %w) {
  %r = call <4 x i8> @llvm.experimental.vp.splice.v4i8(<4 x i8> %v, <4 x i8> %w, i32 -1, <4 x i1> splat (i1 true), i32 3, i32 4)
  ret <4 x i8> %r
}

; expect takes_all_that_fits: agrees
define i32 @src_takes_all_that_fits(i2 noundef %n) {
  %r = zext i2 %n to i32
  ret i32 %r
}
define i32 @tgt_takes_all_that_fits(i2 noundef %n) {
  %wanted = zext i2 %n to i64
  %r = call i32 @llvm.experimental.get.vector.length.i64(i64 %wanted, i32 4, i1 false)
  ret i32 %r
}

; expect counts_on_a_full_vector: differs: returns
define i32 @src_counts_on_a_full_vector() {
  ret i32 4
}
define i32 @tgt_counts_on_a_full_vector() {
  %r = call i32 @llvm.experimental.get.vector.length.i64(i64 5, i32 4, i1 false)
  ret i32 %r
}
