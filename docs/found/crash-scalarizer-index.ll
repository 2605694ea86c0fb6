; RUN: opt-22 -S -passes=scalarizer < %s
; An index that is out of range should give poison, but opt dies of a segmentation fault. Confirmed by running
; the command.

define i8 @f(<1 x i8> %v) {
  %r = extractelement <1 x i8> %v, i32 -128
  ret i8 %r
}
