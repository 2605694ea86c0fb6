; Floats: what each operation must give, and what it may.

declare void @sink(float)
declare void @other()

;; right: a product with one is dropped, even of `undef`
define double @f(double %x) {
  %r = fmul double %x, 1.0
  ret double <<%r|%x>>
}

;; wrong: a product with one is added, and may change a NaN
define float @f(float noundef %x) {
  %r = fmul float %x, 1.0
  ret float <<%x|%r>>
}

;; right: -0.0 is added
define half @f(half %x) {
  %r = fadd half %x, -0.0
  ret half <<%r|%x>>
}

;; refuted: 0.0 is added
define half @f(half noundef %x) {
  %r = fadd half %x, 0.0
  ret half <<%r|%x>>
}

;; right: 0.0 is added under `nsz`
define double @f(double %x) {
  %r = fadd nsz double %x, 0.0
  ret double <<%r|%x>>
}

;; right: a product with zero under `nnan nsz`
define float @f(float %x) {
  %r = fmul nnan nsz float %x, 0.0
  ret float <<%r|0.0>>
}

;; refuted: a product with zero under `nsz` alone
define float @f(float noundef %x) {
  %r = fmul nsz float %x, 0.0
  ret float <<%r|0.0>>
}

;; right: a difference from 0.0 is a negation under `nsz`
define float @f(float noundef %x) {
  %r = <<fsub nsz float 0.0, %x|fneg float %x>>
  ret float %r
}

;; wrong: `nsz` is added
define float @f(float %x, float %y) {
  %r = fadd <<|nsz>> float %x, %y
  ret float %r
}

;; wrong: only some readings let `nsz` change the zero that two numbers cancel to
define float @f() {
  %r = fadd nsz float 1.0, -1.0
  ret float <<%r|-0.0>>
}

;; wrong: only some readings keep `nsz` from changing it
define float @f() {
  %r = fadd nsz float 1.0, -1.0
  ret float <<0.0|%r>>
}

;; refuted: `nnan` is added
define float @f(float noundef %x, float noundef %y) {
  %r = fdiv <<|nnan>> float %x, %y
  ret float %r
}

;; refuted: `ninf` is added to a comparison
define i1 @f(float noundef %x, float noundef %y) {
  %r = fcmp <<|ninf>> olt float %x, %y
  ret i1 %r
}

;; refuted: `nnan` is added to a `select`
define float @f(i1 noundef %c, float noundef %x) {
  %r = select <<|nnan>> i1 %c, float %x, float 1.0
  ret float %r
}

;; right: every flag is dropped
define double @f(double %x, double %y) {
  %q = fdiv <<fast|>> double %x, %y
  %r = fadd <<fast|>> double %q, %y
  ret double %r
}

;; right: `reassoc` is dropped
define fp128 @f(fp128 %x, fp128 %y) {
  %r = fadd <<reassoc|>> contract fp128 %x, %y
  ret fp128 %r
}

;; wrong: `reassoc` is added
define float @f(float %x, float %y) {
  %r = fadd <<contract|contract reassoc>> float %x, %y
  ret float %r
}

;; wrong: `arcp` is added
define float @f(float %x) {
  %r = fdiv <<|arcp>> float %x, 3.0
  ret float %r
}

;; right: the operands of a sum and of a product are exchanged
define double @f(double %x, double %y) {
  %p = fmul double <<%x, %y|%y, %x>>
  %r = fadd double <<%p, %y|%y, %p>>
  ret double %r
}

;; refuted: the operands of a difference are exchanged
define double @f(double noundef %x, double noundef %y) {
  %r = fsub double <<%x, %y|%y, %x>>
  ret double %r
}

;; refuted: a sum is reassociated
define half @f(half noundef %x, half noundef %y, half noundef %z) {
  %s = fadd half <<%x, %y|%y, %z>>
  %r = fadd half <<%s, %z|%x, %s>>
  ret half %r
}

;; right: an exact reciprocal
define double @f(double %x) {
  %r = <<fdiv double %x, -8.0|fmul double %x, -0.125>>
  ret double %r
}

;; refuted: an inexact reciprocal
define half @f(half noundef %x) {
  %r = <<fdiv half %x, 3.0|fmul half %x, 0xH3555>>
  ret half %r
}

;; right: a negation moves into a product
define float @f(float noundef %x, float noundef %y) {
  <<%p = fmul float %x, %y|%n = fneg float %x>>
  <<%r = fneg float %p|%r = fmul float %n, %y>>
  ret float %r
}

;; right: two sums that are the same become one
define [2 x float] @f(float %x, float %y) {
  %a = fadd float %x, %y
  %b = fadd float %x, %y
  %half = insertvalue [2 x float] poison, float %a, 0
  %r = insertvalue [2 x float] %half, float <<%b|%a>>, 1
  ret [2 x float] %r
}

;; wrong: one sum becomes two, which may make different NaNs
define [2 x float] @f(float noundef %x, float noundef %y) {
  %a = fadd float %x, %y
  <<|%b = fadd float %x, %y>>
  %half = insertvalue [2 x float] poison, float %a, 0
  %r = insertvalue [2 x float] %half, float <<%a|%b>>, 1
  ret [2 x float] %r
}

;; wrong: a product that has been passed on makes its NaN again
define float @f(float noundef %x) {
  %a = fmul float %x, 1.0
  call void @sink(float <<%a|%x>>)
  ret float %a
}

;; wrong: a quotient that has been decided on makes its NaN again
define float @f(float noundef %x) {
  %a = fdiv float 0.0, 0.0
  %bits = bitcast float %a to i32
  %is_negative = icmp slt i32 %bits, 0
  br i1 <<%is_negative|true>>, label %yes, label %no
yes:
  ret float <<%a|0x7FF8000000000000>>
no:
  ret float <<0xFFF8000000000000|0x7FF8000000000000>>
}

;; wrong: the edit relies on two NaNs being the same
define i32 @f(float noundef %x, float noundef %y) {
  %a = fadd float %x, %y
  %b = fadd float %x, %y
  %i = bitcast float %a to i32
  %j = bitcast float %b to i32
  %r = xor i32 %i, %j
  ret i32 <<0|%r>>
}

;; wrong: one NaN is given two values
define i32 @f() {
  %a = fdiv float 0.0, 0.0
  %i = bitcast float %a to i32
  %r = xor i32 %i, %i
  ret i32 <<%r|1>>
}

;; refuted: a NaN that arithmetic makes of numbers is signalling
define float @f() {
  %r = fdiv float 0.0, 0.0
  ret float <<%r|0x7FF4000000000000>>
}

;; refuted: `canonicalize` is dropped
define float @f(float noundef %x) {
  %r = call float @llvm.canonicalize.f32(float %x)
  ret float <<%r|%x>>
}

;; right: a product is hoisted out of a loop
define void @f(float %x, float %y, i32 noundef %n) {
entry:
  <<|%p = fmul float %x, %y>>
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  <<%p = fmul float %x, %y|>>
  call void @sink(float %p)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

;; wrong: a product is sunk into a loop, and may make another NaN on each trip
define void @f(float noundef %x, float noundef %y, i32 noundef %n) {
entry:
  <<%p = fmul float %x, %y|>>
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  <<|%p = fmul float %x, %y>>
  call void @sink(float %p)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

;; right: a product is sunk past a loop
define float @f(float %x, float %y, i32 noundef %n) {
entry:
  <<%p = fmul float %x, %y|>>
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  call void @other()
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  <<|%p = fmul float %x, %y>>
  ret float %p
}

;; right: a loop's sum is simplified
define double @f(double %x, i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi double [0.0, %entry], [%more, %loop]
  <<%term = fmul double %x, 1.0|>>
  %more = fadd double <<%sum, %term|%x, %sum>>
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret double %more
}

;; right: `fmuladd` is fused
define float @f(float %x, float %y, float %z) {
  %r = call float @llvm.<<fmuladd|fma>>.f32(float %x, float %y, float %z)
  ret float %r
}

;; right: `fmuladd` is taken apart
define float @f(float noundef %x, float noundef %y, float noundef %z) {
  <<|%p = fmul float %x, %y>>
  %r = <<call float @llvm.fmuladd.f32(float %x, float %y, float %z)|fadd float %p, %z>>
  ret float %r
}

;; wrong: `fma` is loosened to `fmuladd`
define float @f(float %x, float %y, float %z) {
  %r = call float @llvm.<<fma|fmuladd>>.f32(float %x, float %y, float %z)
  ret float %r
}

;; right: `minnum` becomes `minimumnum`
define float @f(float %x, float %y) {
  %r = call float @llvm.<<minnum|minimumnum>>.f32(float %x, float %y)
  ret float %r
}

;; wrong: `minimumnum` becomes `minnum`
define float @f(float %x, float %y) {
  %r = call float @llvm.<<minimumnum|minnum>>.f32(float %x, float %y)
  ret float %r
}

;; wrong: only some readings let `maxnum` give the lesser zero
define float @f() {
  %r = call float @llvm.maxnum.f32(float 0.0, float -0.0)
  ret float <<%r|-0.0>>
}

;; refuted: a choice becomes `minimum`
define float @f(float noundef %x, float noundef %y) {
  %less = fcmp olt float %x, %y
  %r = <<select i1 %less, float %x, float %y|call float @llvm.minimum.f32(float %x, float %y)>>
  ret float %r
}

;; right: a comparison is negated
define i1 @f(bfloat %y) {
  %c = fcmp <<olt|uge>> bfloat %y, 1.0
  %r = xor i1 %c, <<true|false>>
  ret i1 %r
}

;; refuted: a comparison is negated as if there were no NaN
define i1 @f(bfloat noundef %y) {
  %c = fcmp <<olt|oge>> bfloat %y, 1.0
  %r = xor i1 %c, <<true|false>>
  ret i1 %r
}

;; right: a test of a class becomes a comparison
define i1 @f(double %x) {
  %r = <<call i1 @llvm.is.fpclass.f64(double %x, i32 96)|fcmp oeq double %x, 0.0>>
  ret i1 %r
}

;; wrong: the same, where a subnormal number counts as zero
define i1 @f(double %x) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %r = <<call i1 @llvm.is.fpclass.f64(double %x, i32 96)|fcmp oeq double %x, 0.0>>
  ret i1 %r
}

;; wrong: the same, where it may
define i1 @f(double %x) "denormal-fp-math"="dynamic,dynamic" {
  %r = <<call i1 @llvm.is.fpclass.f64(double %x, i32 96)|fcmp oeq double %x, 0.0>>
  ret i1 %r
}

;; wrong: a function starts to flush its results
define float @f(float %x, float %y) <<|"denormal-fp-math"="preserve-sign,ieee">> {
  %r = fmul float %x, %y
  ret float %r
}

;; right: a function stops flushing its results
define float @f(float %x, float %y) <<"denormal-fp-math"="preserve-sign,ieee"|>> {
  %r = fmul float %x, %y
  ret float %r
}

;; right: a float is widened and narrowed again
define float @f(float %x) {
  %wide = fpext float %x to double
  %r = fptrunc double %wide to float
  ret float <<%r|%x>>
}

;; refuted: a float is narrowed and widened again
define double @f(double noundef %x) {
  %narrow = fptrunc double %x to float
  %r = fpext float %narrow to double
  ret double <<%r|%x>>
}

;; right: a small integer goes to a float and back
define i16 @f(i16 %x) {
  %float = sitofp i16 %x to float
  %r = fptosi float %float to i16
  ret i16 <<%r|%x>>
}

;; refuted: a large one does
define i32 @f(i32 noundef %x) {
  %float = sitofp i32 %x to float
  %r = fptosi float %float to i32
  ret i32 <<%r|%x>>
}

;; wrong: an integer is rounded twice
define float @f(i64 noundef %x) {
  %wide = sitofp i64 %x to double
  %r = <<sitofp i64 %x to float|fptrunc double %wide to float>>
  ret float %r
}

;; refuted: a conversion that saturates becomes one that does not
define i8 @f(float noundef %x) {
  %r = <<call i8 @llvm.fptosi.sat.i8.f32(float %x)|fptosi float %x to i8>>
  ret i8 %r
}

;; wrong: arithmetic on an `x86_fp80` keeps even an improper one
define x86_fp80 @f(x86_fp80 noundef %x) {
  %r = fmul x86_fp80 %x, 0xK3FFF8000000000000000
  ret x86_fp80 <<%x|%r>>
}

;; right: a float is stored, and loaded as an integer
define i32 @f(ptr %p, float %x) {
  store float %x, ptr %p
  %r = <<load i32, ptr %p|bitcast float %x to i32>>
  ret i32 %r
}

;; right: the lanes of a long vector are simplified, and stored
define void @f(ptr %p, <32 x float> %x, <32 x float> %y) {
  <<%z = fmul <32 x float> %y, splat (float 1.0)|>>
  %r = fadd <32 x float> <<%x, %z|%y, %x>>
  store <32 x float> %r, ptr %p
  ret void
}

;; right: two sums become a vector's
define void @f(ptr noalias %p, ptr noalias %q) {
  <<%a = load float, ptr %q, align 4
  %q1 = getelementptr inbounds float, ptr %q, i64 1
  %x = fmul float 3.0, %a
  store float %x, ptr %p, align 4
  %b = load float, ptr %q1, align 4
  %p1 = getelementptr inbounds float, ptr %p, i64 1
  %y = fmul float %b, 5.0
  store float %y, ptr %p1, align 4|%v = load <2 x float>, ptr %q, align 4
  %w = fmul <2 x float> %v, <float 3.0, float 5.0>
  store <2 x float> %w, ptr %p, align 4>>
  ret void
}

;; refuted: two lanes are exchanged
define <2 x float> @f(<2 x float> noundef %x) {
  %r = fmul <2 x float> %x, <float <<3.0, float 5.0|5.0, float 3.0>> >
  ret <2 x float> %r
}
