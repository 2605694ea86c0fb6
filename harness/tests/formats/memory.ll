; Layout, aggregates, constant expressions and the memory intrinsics.
; run: @fields() => 1608
; run: @packed() => 772
; run: @through_table(1) => 30
; run: @overlap() => 16843009
; run: @pair(7, 2) => 3, 1
; run: @by_value() => 11
; run: @bit_field(5) => 5
; run: @wide_bit_field(-3) => -3
target datalayout = "e-m:e-i64:64-n8:16:32:64-S128"

%record = type { i8, i64, [3 x i16] }
@record = internal global %record { i8 1, i64 2, [3 x i16] [i16 3, i16 4, i16 5] }
@bytes = internal constant <{ i8, i16, i8 }> <{ i8 1, i16 772, i8 undef }>
@numbers = internal global [3 x i32] [i32 10, i32 20, i32 30]
@"a table" = internal global [2 x ptr] [ptr @numbers, ptr getelementptr inbounds ([3 x i32], ptr @numbers, i64 0, i64 2)]

define i64 @fields() {
  %wide = getelementptr %record, ptr @record, i32 0, i32 1
  %array = getelementptr %record, ptr @record, i32 0, i32 2, i8 0
  %start = ptrtoint ptr @record to i64
  %1 = ptrtoint ptr %wide to i64
  %2 = ptrtoint ptr %array to i64
  %3 = sub i64 %1, %start
  %4 = sub i64 %2, %start
  %5 = mul i64 %4, 100
  %6 = add i64 %5, %3
  ret i64 %6
}

define i16 @packed() {
  %it = load volatile i16, ptr getelementptr (<{ i8, i16, i8 }>, ptr @bytes, i64 0, i32 1), align 1
  ret i16 %it
}

define i32 @through_table(i32 %index) {
  %cell = getelementptr inbounds ptr, ptr @"a table", i32 %index
  %number = load ptr, ptr %cell, align 8, !nonnull !0
  %it = load i32, ptr %number, !range !1
  ret i32 %it
}

define i32 @overlap() {
  %buffer = alloca [8 x i8]
  call void @llvm.lifetime.start.p0(i64 8, ptr %buffer)
  call void @llvm.memset.p0.i64(ptr %buffer, i8 1, i64 4, i1 false)
  %later = getelementptr i8, ptr %buffer, i64 3
  call void @llvm.memmove.p0.p0.i32(ptr align 1 %later, ptr %buffer, i32 4, i1 false)
  %it = load i32, ptr %later, align 1
  ret i32 %it
}

define { i32, i32 } @pair(i32 %a, i32 %b) {
entry:
  br label %divide
done:
  %both = phi { i32, i32 } [ %second, %divide ]
  ret { i32, i32 } %both
divide:
  %quotient = sdiv i32 %a, %b
  %remainder = srem i32 %a, %b
  %first = insertvalue { i32, i32 } poison, i32 %quotient, 0
  %second = insertvalue { i32, i32 } %first, i32 %remainder, 1
  br label %done
}

define internal i32 @spoil(ptr byval([3 x i32]) %copy) {
  store i32 1, ptr %copy
  ret i32 1
}

define i32 @by_value() {
  %one = tail call i32 @spoil(ptr noundef byval([3 x i32]) @numbers) #0
  %kept = load i32, ptr @numbers
  %sum = add nuw nsw i32 %one, %kept
  ret i32 %sum
}

define i8 @bit_field(i8 %field) {
  %word = alloca i8
  %unset = load i8, ptr %word
  %others = and i8 %unset, -8
  %whole = or disjoint i8 %others, %field
  %it = and i8 %whole, 7
  ret i8 %it
}

define i32 @wide_bit_field(i32 %field) {
  %word = alloca [17 x i8]
  %unset = load i136, ptr %word, align 1
  %low = and i32 %field, 1048575
  %wide = zext i32 %low to i136
  %placed = shl i136 %wide, 115
  %others = and i136 %unset, -43556101427505255044690921507295697305601
  %whole = or i136 %others, %placed
  store i136 %whole, ptr %word, align 1
  %again = load i136, ptr %word, align 1
  %top = shl i136 %again, 1
  %signed = ashr i136 %top, 116
  %it = trunc i136 %signed to i32
  ret i32 %it
}

declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memmove.p0.p0.i32(ptr, ptr, i32, i1)
declare double @unused(double)

attributes #0 = { nounwind "a"="b" }
!0 = !{}
!1 = !{i32 0, i32 15, i32 25, i32 35}
