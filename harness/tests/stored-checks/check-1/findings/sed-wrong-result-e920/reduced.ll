; wrong-result in sed: case 4 of seed 1
; @f() returns -1, but after the pass it returns 127
; RUN: sed 's/= ashr /= lshr /' < %s | lli --extra-module=%S/Inputs/driver.ll - | FileCheck --match-full-lines %s
; CHECK: -1
; run: @f() => -1
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define i8 @f() {
b0:
  %v0 = ashr i8 -1, 1
  ret i8 %v0
}
