; RUN: opt-22 -S -passes=attributor < %s
; @f(poison) should give poison, and @g() should give `undef`. The pass marks both results `noundef`, which
; makes both calls undefined, and it goes on to make the body of @g `unreachable`. Confirmed by this argument on
; the output of opt.

define float @f(i1 %c) {
  %r = select i1 %c, float 1.0, float 0.0
  ret float %r
}

define i8 @g() {
  %r = select i1 false, i8 0, i8 undef
  ret i8 %r
}
