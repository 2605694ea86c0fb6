; Each freedom of floats is allowed to the edit, and no more than that.

; expect adds_zero: differs: returns 0.0, but after the edit it returns -0.0
define float @src_adds_zero(float noundef %x) {
  %r = fadd float %x, 0.0
  ret float %r
}
define float @tgt_adds_zero(float noundef %x) {
  ret float %x
}

; expect adds_negative_zero: agrees
define float @src_adds_negative_zero(float noundef %x) {
  %r = fadd float %x, -0.0
  ret float %r
}
define float @tgt_adds_negative_zero(float noundef %x) {
  ret float %x
}

; expect adds_zero_of_any_sign: agrees
define float @src_adds_zero_of_any_sign(float noundef %x) {
  %r = fadd nsz float %x, 0.0
  ret float %r
}
define float @tgt_adds_zero_of_any_sign(float noundef %x) {
  ret float %x
}

; expect gains_nsz: differs: 0.0
define float @src_gains_nsz(float noundef %x, float noundef %y) {
  %r = fdiv float %x, %y
  ret float %r
}
define float @tgt_gains_nsz(float noundef %x, float noundef %y) {
  %r = fdiv nsz float %x, %y
  ret float %r
}

; expect gains_nnan: differs: poison
define float @src_gains_nnan(float noundef %x, float noundef %y) {
  %r = fmul float %x, %y
  ret float %r
}
define float @tgt_gains_nnan(float noundef %x, float noundef %y) {
  %r = fmul nnan float %x, %y
  ret float %r
}

; expect cancels: differs: nan
define float @src_cancels(float noundef %x) {
  %r = fsub float %x, %x
  ret float %r
}
define float @tgt_cancels(float noundef %x) {
  ret float 0.0
}

; expect cancels_under_nnan: agrees
define float @src_cancels_under_nnan(float noundef %x) {
  %r = fsub nnan float %x, %x
  ret float %r
}
define float @tgt_cancels_under_nnan(float noundef %x) {
  ret float 0.0
}

; expect picks_a_nan: agrees
define float @src_picks_a_nan(float noundef %x) {
  %r = fmul float %x, 0x7FF8000000000000
  ret float %r
}
define float @tgt_picks_a_nan(float noundef %x) {
  ret float 0xFFFC000000000000
}

; expect subtracts_to_negate: differs: returns
define float @src_subtracts_to_negate(float noundef %x) {
  %r = fneg float %x
  ret float %r
}
define float @tgt_subtracts_to_negate(float noundef %x) {
  %r = fsub float -0.0, %x
  ret float %r
}

; expect negates_to_subtract: agrees
define float @src_negates_to_subtract(float noundef %x) {
  %r = fsub float -0.0, %x
  ret float %r
}
define float @tgt_negates_to_subtract(float noundef %x) {
  %r = fneg float %x
  ret float %r
}

; expect tests_a_new_nan: differs: returns
define i1 @src_tests_a_new_nan(float noundef %x) {
  %n = fadd float %x, 1.0
  %r = fcmp uno float %n, 0.0
  ret i1 %r
}
define i1 @tgt_tests_a_new_nan(float noundef %x) {
  ret i1 false
}

; expect fuses: differs: returns
define float @src_fuses(float noundef %x, float noundef %y, float noundef %z) {
  %p = fmul float %x, %y
  %r = fadd float %p, %z
  ret float %r
}
define float @tgt_fuses(float noundef %x, float noundef %y, float noundef %z) {
  %r = call float @llvm.fma.f32(float %x, float %y, float %z)
  ret float %r
}

; expect contracts: agrees
define float @src_contracts(float noundef %x, float noundef %y, float noundef %z) {
  %p = fmul contract float %x, %y
  %r = fadd contract float %p, %z
  ret float %r
}
define float @tgt_contracts(float noundef %x, float noundef %y, float noundef %z) {
  %r = call float @llvm.fma.f32(float %x, float %y, float %z)
  ret float %r
}

; expect splits_fmuladd: agrees
define float @src_splits_fmuladd(float noundef %x, float noundef %y, float noundef %z) {
  %r = call float @llvm.fmuladd.f32(float %x, float %y, float %z)
  ret float %r
}
define float @tgt_splits_fmuladd(float noundef %x, float noundef %y, float noundef %z) {
  %p = fmul float %x, %y
  %r = fadd float %p, %z
  ret float %r
}

; expect reassociates: differs: returns
define float @src_reassociates(float noundef %x, float noundef %y, float noundef %z) {
  %s = fadd float %x, %y
  %r = fadd float %s, %z
  ret float %r
}
define float @tgt_reassociates(float noundef %x, float noundef %y, float noundef %z) {
  %s = fadd float %y, %z
  %r = fadd float %x, %s
  ret float %r
}

; expect may_reassociate: agrees
define float @src_may_reassociate(float noundef %x, float noundef %y, float noundef %z) {
  %s = fadd reassoc float %x, %y
  %r = fadd reassoc float %s, %z
  ret float %r
}
define float @tgt_may_reassociate(float noundef %x, float noundef %y, float noundef %z) {
  %s = fadd reassoc float %y, %z
  %r = fadd reassoc float %x, %s
  ret float %r
}

; expect loses_a_term: differs: returns
define float @src_loses_a_term(float noundef %x, float noundef %y, float noundef %z) {
  %s = fadd reassoc float %x, %y
  %r = fadd reassoc float %s, %z
  ret float %r
}
define float @tgt_loses_a_term(float noundef %x, float noundef %y, float noundef %z) {
  %r = fadd reassoc float %x, %y
  ret float %r
}

; expect approximates: undecided
define float @src_approximates(float noundef %x) {
  %r = fdiv arcp float %x, 3.0
  ret float %r
}
define float @tgt_approximates(float noundef %x) {
  %r = fmul float %x, 0x3FD5555560000000
  ret float %r
}

; expect swaps_minnum: agrees
define float @src_swaps_minnum(float noundef %x, float noundef %y) {
  %r = call float @llvm.minnum.f32(float %x, float %y)
  ret float %r
}
define float @tgt_swaps_minnum(float noundef %x, float noundef %y) {
  %r = call float @llvm.minimumnum.f32(float %y, float %x)
  ret float %r
}

; expect minimum_keeps_nans: differs: nan
define float @src_minimum_keeps_nans(float noundef %x, float noundef %y) {
  %r = call float @llvm.minimum.f32(float %x, float %y)
  ret float %r
}
define float @tgt_minimum_keeps_nans(float noundef %x, float noundef %y) {
  %r = call float @llvm.minnum.f32(float %x, float %y)
  ret float %r
}

; expect rounds_twice: differs: returns
define half @src_rounds_twice(double noundef %x) {
  %y = fadd double 0x3FF0020000000010, 0.0
  %r = fptrunc double %y to half
  ret half %r
}
define half @tgt_rounds_twice(double noundef %x) {
  %y = fptrunc double 0x3FF0020000000010 to float
  %r = fptrunc float %y to half
  ret half %r
}

; expect converts_out_of_range: differs: poison
define i8 @src_converts_out_of_range(float noundef %x) {
  %r = call i8 @llvm.fptosi.sat.i8.f32(float %x)
  ret i8 %r
}
define i8 @tgt_converts_out_of_range(float noundef %x) {
  %r = fptosi float %x to i8
  ret i8 %r
}

; expect excluded_class: agrees
define i1 @src_excluded_class(float noundef nofpclass(nan) %x) {
  %r = fcmp ord float %x, 0.0
  ret i1 %r
}
define i1 @tgt_excluded_class(float noundef nofpclass(nan) %x) {
  ret i1 true
}

; expect keeps_subnormals: differs: returns
define float @src_keeps_subnormals() {
  %r = fmul float 0x3800000000000000, 1.0
  ret float %r
}
define float @tgt_keeps_subnormals() {
  ret float 0.0
}

; expect flushes_subnormals: agrees
define float @src_flushes_subnormals() "denormal-fp-math"="preserve-sign" {
  %r = fmul float 0x3800000000000000, 1.0
  ret float %r
}
define float @tgt_flushes_subnormals() "denormal-fp-math"="preserve-sign" {
  ret float 0.0
}

; expect keeps_sine: agrees
define float @src_keeps_sine(float noundef %x) {
  %a = call float @llvm.sin.f32(float %x)
  %r = fmul float %a, 2.0
  ret float %r
}
define float @tgt_keeps_sine(float noundef %x) {
  %a = call float @llvm.sin.f32(float %x)
  %r = fadd float %a, %a
  ret float %r
}

; expect repeats_sine: undecided
define float @src_repeats_sine(float noundef %x) {
  %a = call float @llvm.sin.f32(float %x)
  %b = call float @llvm.sin.f32(float %x)
  %r = fadd float %a, %b
  ret float %r
}
define float @tgt_repeats_sine(float noundef %x) {
  %a = call float @llvm.sin.f32(float %x)
  %r = fadd float %a, %a
  ret float %r
}
