; RUN: opt-22 -S -passes=vector-combine -mtriple=riscv64 -mattr=+v < %s
; An index that is out of range should give poison, but opt dies of a segmentation fault. Confirmed by running
; the command.

define i8 @f(<1 x i8> %v) {
  %a = extractelement <1 x i8> %v, i32 0
  %b = extractelement <1 x i8> %v, i32 16384
  %r = sub i8 %b, %a
  ret i8 %r
}
