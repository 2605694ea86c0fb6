; RUN: opt-22 -S -passes=instcombine < %s
; @f(<poison, 2>) should give <poison, false>, since the second lane of %c is false. The pass makes the
; `select` an `and`. The second lane of %mixed comes from the first of %x, so the result is <poison, poison>.
; Confirmed by this argument on the output of opt.

define <2 x i1> @f(<2 x i8> %x) {
  %c = icmp slt <2 x i8> %x, splat (i8 1)
  %odd = trunc <2 x i8> %x to <2 x i1>
  %mixed = shufflevector <2 x i1> %c, <2 x i1> %odd, <2 x i32> <i32 0, i32 2>
  %r = select <2 x i1> %c, <2 x i1> %mixed, <2 x i1> zeroinitializer
  ret <2 x i1> %r
}
