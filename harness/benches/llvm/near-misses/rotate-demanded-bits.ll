; RUN: opt -S -passes=instcombine < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/224228

define i16 @spin(i16 %x) {
  %low = and i16 %x, 15
  %tagged = icmp eq i16 %low, 5
  call void @llvm.assume(i1 %tagged)
  %turned = call i16 @llvm.fshl.i16(i16 %x, i16 %x, i16 4)
  %kept = and i16 %turned, 255
  ret i16 %kept
}

declare void @llvm.assume(i1)
declare i16 @llvm.fshl.i16(i16, i16, i16)
