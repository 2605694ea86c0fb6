; RUN: opt -S -passes=instcombine < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/216730

define <4 x i16> @fetch(ptr %src, <4 x i1> %on, <4 x i16> %other, <4 x i16> %fresh) {
  store <4 x i16> %fresh, ptr %src, align 2
  %got = call <4 x i16> @llvm.masked.load.v4i16.p0(ptr align 2 %src, <4 x i1> %on, <4 x i16> zeroinitializer)
  %res = select <4 x i1> %on, <4 x i16> %got, <4 x i16> %other
  ret <4 x i16> %res
}

declare <4 x i16> @llvm.masked.load.v4i16.p0(ptr, <4 x i1>, <4 x i16>)
