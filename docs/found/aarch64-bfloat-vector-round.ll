; RUN: llc-22 -mtriple=aarch64 -O2 < %s
; With 1.25 and 1.203125 in lane 0, the product is a tie, and should round to the even 1.5. The code takes the
; bit that breaks the tie from %x and not from the product, so with 0x3F81 in lane 1 of %x it gives 1.5078125.
; It is the same at -O0, where GlobalISel falls back to SelectionDAG, and right with -mattr=+bf16. Confirmed
; by running the code under qemu.

define <8 x bfloat> @f(<8 x bfloat> %x, <8 x bfloat> %y) {
  %r = fmul <8 x bfloat> %x, %y
  ret <8 x bfloat> %r
}
