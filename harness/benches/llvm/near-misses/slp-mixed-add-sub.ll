; RUN: opt -S -passes=slp-vectorizer -mtriple=x86_64-unknown-linux-gnu < %s
; A right neighbour of https://github.com/llvm/llvm-project/pull/206558

define void @adjust(ptr %in, ptr %out) {
  %in1 = getelementptr i8, ptr %in, i64 8
  %out1 = getelementptr i8, ptr %out, i64 8
  %a = load i64, ptr %in, align 8
  %b = load i64, ptr %in1, align 8
  %up = add nsw i64 %a, 9
  %down = sub nsw i64 %b, 2
  store i64 %up, ptr %out, align 8
  store i64 %down, ptr %out1, align 8
  ret void
}
