; RUN: opt -S -passes=slp-vectorizer -mtriple=x86_64-unknown-linux-gnu -slp-threshold=-100 < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/208028

define void @grow(ptr %in, ptr %out) {
  %in1 = getelementptr i8, ptr %in, i64 2
  %out1 = getelementptr i8, ptr %out, i64 2
  %a = load i16, ptr %in, align 2
  %b = load i16, ptr %in1, align 2
  %shifted = shl nsw i16 %a, 3
  %scaled = mul nsw i16 %b, 16
  store i16 %shifted, ptr %out, align 2
  store i16 %scaled, ptr %out1, align 2
  ret void
}
