; RUN: llc-22 -mtriple=x86_64 -O2 < %s
; With a true %c the result should have the bits of %v, since no arithmetic is done. The code widens each lane
; to float and narrows it with `__truncsfbf2`, a conversion that quiets a signalling NaN such as 0x7F81.
; Confirmed by reading the assembly.

define <4 x bfloat> @f(<4 x bfloat> %v, i1 %c) {
entry:
  br i1 %c, label %same, label %zero
same:
  ret <4 x bfloat> %v
zero:
  ret <4 x bfloat> zeroinitializer
}
