; Functions that are only declared.
@hook = internal constant ptr @malloc
declare void @anything()
declare void @reads() memory(read)
declare void @harmless() memory(read) nounwind willreturn
declare void @takes(i8)
declare void @keeps(ptr)
declare void @borrows(ptr captures(none))
declare i8 @pure(i8) memory(none) nounwind willreturn
declare i8 @counts(i8)
declare i32 @personality(...)
declare ptr @malloc(i64)
declare ptr @realloc(ptr, i64)
declare i32 @fputs(ptr, ptr)
declare i32 @fputc(i32, ptr)
@letter = private constant [2 x i8] c"a\00"

; A callee may write the caller's memory.
; expect writes: differs: call 1 of @anything writes
define i8 @src_writes(ptr %p) {
  %a = load i8, ptr %p
  call void @anything()
  %b = load i8, ptr %p
  %r = sub i8 %a, %b
  ret i8 %r
}
define i8 @tgt_writes(ptr %p) {
  %a = load i8, ptr %p
  call void @anything()
  %b = load i8, ptr %p
  %r = sub i8 %a, %a
  ret i8 %r
}

; Unless it only reads.
; expect reads: agrees
define i8 @src_reads(ptr %p) {
  %a = load i8, ptr %p
  call void @reads()
  %b = load i8, ptr %p
  %r = sub i8 %a, %b
  ret i8 %r
}
define i8 @tgt_reads(ptr %p) {
  %a = load i8, ptr %p
  call void @reads()
  %b = load i8, ptr %p
  %r = sub i8 %b, %a
  ret i8 %r
}

; It sees a store that is overwritten later.
; expect sees: differs: for @anything()
define void @src_sees(ptr %p) {
  store i8 1, ptr %p
  call void @anything() nounwind willreturn
  store i8 2, ptr %p
  ret void
}
define void @tgt_sees(ptr %p) {
  call void @anything() nounwind willreturn
  store i8 2, ptr %p
  ret void
}

; It may keep a pointer to a slot, and write through it later.
; expect kept: differs: call 1's argument 1
define i8 @src_kept() {
  %s = alloca i8
  call void @keeps(ptr %s)
  store i8 1, ptr %s
  call void @anything()
  %v = load i8, ptr %s
  ret i8 %v
}
define i8 @tgt_kept() {
  %s = alloca i8
  call void @keeps(ptr %s)
  store i8 1, ptr %s
  call void @anything()
  %v = load i8, ptr %s
  ret i8 1
}

; Unless it promises not to.
; expect borrowed: agrees
define i8 @src_borrowed() {
  %s = alloca i8
  call void @borrows(ptr %s)
  store i8 1, ptr %s
  call void @anything()
  %v = load i8, ptr %s
  ret i8 %v
}
define i8 @tgt_borrowed() {
  %s = alloca i8
  call void @borrows(ptr %s)
  store i8 1, ptr %s
  call void @anything()
  %v = load i8, ptr %s
  ret i8 1
}

; A call that only reads may still never return.
; expect stays: differs: @reads
define void @src_stays() {
  call void @reads()
  ret void
}
define void @tgt_stays() {
  ret void
}

; One that surely returns can go.
; expect harmless: agrees
define void @src_harmless() {
  call void @harmless()
  ret void
}
define void @tgt_harmless() {
  ret void
}

; A function with no state answers alike twice.
; expect same_answer: agrees
define i8 @src_same_answer(i8 noundef %x) {
  %a = call i8 @pure(i8 %x)
  %b = call i8 @pure(i8 %x)
  %r = xor i8 %a, %b
  ret i8 %r
}
define i8 @tgt_same_answer(i8 noundef %x) {
  %a = call i8 @pure(i8 %x)
  %r = xor i8 %a, %a
  ret i8 %r
}

; Any other need not.
; expect other_answer: differs: call 2 of @counts returns
define i8 @src_other_answer(i8 noundef %x) {
  %a = call i8 @counts(i8 %x)
  %b = call i8 @counts(i8 %x)
  ret i8 %b
}
define i8 @tgt_other_answer(i8 noundef %x) {
  %a = call i8 @counts(i8 %x)
  %b = call i8 @counts(i8 %x)
  ret i8 %a
}

; A call through a pointer is seen too.
; expect indirect: differs: makes obj0(1) its call 1
define void @src_indirect(ptr %f) {
  call void %f(i8 1)
  ret void
}
define void @tgt_indirect(ptr %f) {
  call void %f(i8 2)
  ret void
}

; A callee may unwind.
; expect cleanup: differs: call 1 of @anything unwinds
define i8 @src_cleanup() personality ptr @personality {
  invoke void @anything() to label %normal unwind label %pad
normal:
  ret i8 0
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  call void @takes(i8 1)
  resume { ptr, i32 } %thrown
}
define i8 @tgt_cleanup() personality ptr @personality {
  invoke void @anything() to label %normal unwind label %pad
normal:
  ret i8 0
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  call void @takes(i8 2)
  resume { ptr, i32 } %thrown
}

; So is a volatile load that nothing uses.
; expect volatile: differs: volatile.load.i8
define void @src_volatile(ptr %p) {
  %v = load volatile i8, ptr %p
  ret void
}
define void @tgt_volatile(ptr %p) {
  %v = load i8, ptr %p
  ret void
}

; expect retypes_volatile_stores: agrees
define void @src_retypes_volatile_stores(ptr %p, float %x) {
  store volatile i64 0, ptr %p, align 4
  store volatile float %x, ptr %p
  ret void
}
define void @tgt_retypes_volatile_stores(ptr %p, float %x) {
  store volatile ptr null, ptr %p, align 4
  %bits = bitcast float %x to i32
  store volatile i32 %bits, ptr %p
  ret void
}

; expect stores_another_volatile_value: differs: volatile.store.i16
define void @src_stores_another_volatile_value(ptr %p) {
  store volatile i16 256, ptr %p
  store i16 0, ptr %p
  ret void
}
define void @tgt_stores_another_volatile_value(ptr %p) {
  store volatile i16 1, ptr %p
  store i16 0, ptr %p
  ret void
}

; A pass may exchange one function of the C library for another.
; expect library: undecided
define void @src_library(ptr %file) {
  call i32 @fputs(ptr @letter, ptr %file)
  ret void
}
define void @tgt_library(ptr %file) {
  call i32 @fputc(i32 97, ptr %file)
  ret void
}

; A pass may drop a call of LLVM's own runtime, as `adce` does if the profiled value is a constant.
; expect runtime: undecided
declare void @__llvm_profile_instrument_target(i64)
define void @src_runtime() {
  call void @__llvm_profile_instrument_target(i64 1)
  ret void
}
define void @tgt_runtime() {
  ret void
}

; `malloc` is the same function when it is called through a pointer.
; expect hook: agrees
define ptr @src_hook() {
  %f = load ptr, ptr @hook
  %p = call ptr %f(i64 1)
  ret ptr %p
}
define ptr @tgt_hook() {
  %f = load ptr, ptr @hook
  %p = call ptr @malloc(i64 1)
  ret ptr %p
}

; `realloc` keeps the contents.
; expect grown: agrees
define i8 @src_grown(ptr %p) {
  store i8 7, ptr %p
  %q = call ptr @realloc(ptr %p, i64 2)
  %v = load i8, ptr %q
  ret i8 %v
}
define i8 @tgt_grown(ptr %p) {
  store i8 7, ptr %p
  %q = call ptr @realloc(ptr %p, i64 2)
  %v = load i8, ptr %q
  ret i8 7
}

; The world supplies variable arguments.
; expect variadic: differs: @llvm.va_start
define i32 @src_variadic(i32 %n, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %area = load ptr, ptr %list
  %v = load i32, ptr %area
  call void @llvm.va_end.p0(ptr %list)
  ret i32 %v
}
define i32 @tgt_variadic(i32 %n, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %area = load ptr, ptr %list
  %v = load i32, ptr %area
  call void @llvm.va_end.p0(ptr %list)
  ret i32 %n
}

declare noalias ptr @allocates()

; A `noalias` result is new memory, which can be written.
; expect fresh: agrees
define i8 @src_fresh() {
  %p = call ptr @allocates()
  %v = load i8, ptr %p
  ret i8 %v
}
define i8 @tgt_fresh() {
  %p = call ptr @allocates()
  %v = load i8, ptr %p
  store i8 %v, ptr %p
  ret i8 %v
}

; The C library never returns poison.
; expect known_result: agrees
define i32 @src_known_result(ptr noundef %file) {
  %r = call i32 @fputc(i32 97, ptr %file)
  ret i32 %r
}
define noundef i32 @tgt_known_result(ptr noundef %file) {
  %r = call i32 @fputc(i32 97, ptr %file)
  ret i32 %r
}

; A function's answer to poison allows its answer to any number.
; expect vague_query: agrees
define i8 @src_vague_query(i8 noundef %x) {
  %strict = add nsw i8 %x, %x
  %plain = add i8 %x, %x
  %a = call i8 @pure(i8 %strict)
  %b = call i8 @pure(i8 %plain)
  %r = sub i8 %a, %b
  ret i8 %r
}
define i8 @tgt_vague_query(i8 noundef %x) {
  ret i8 0
}

declare ptr @strstr(ptr, ptr)

; Both arguments are strings, however soon the search ends.
; expect strings: agrees
define ptr @src_strings(ptr %text, ptr %part) {
  %r = call ptr @strstr(ptr %text, ptr %part)
  ret ptr %r
}
define ptr @tgt_strings(ptr %text, ptr %part) {
  %r = call ptr @strstr(ptr dereferenceable(1) %text, ptr dereferenceable(1) %part)
  ret ptr %r
}

declare i8 @total(ptr) memory(argmem: read) nounwind willreturn speculatable

; A `speculatable` function can be called on anything.
; expect speculated: agrees
define i8 @src_speculated(ptr noundef %p) {
entry:
  %is_null = icmp eq ptr %p, null
  br i1 %is_null, label %none, label %some
some:
  %v = call i8 @total(ptr %p)
  ret i8 %v
none:
  ret i8 0
}
define i8 @tgt_speculated(ptr noundef %p) {
  %is_null = icmp eq ptr %p, null
  %v = call i8 @total(ptr %p)
  %r = select i1 %is_null, i8 0, i8 %v
  ret i8 %r
}

declare ptr @aligns(i64)

; `allocalign` is a promise about the result, on a call too.
; expect allocalign: undecided
define ptr @src_allocalign() {
  %p = call ptr @aligns(i64 allocalign 64)
  ret ptr %p
}
define ptr @tgt_allocalign() {
  %p = call align 64 ptr @aligns(i64 allocalign 64)
  ret ptr %p
}

@type = external constant ptr

; Inlining adds a `cleanup` to a pad that catches one type, and no test knows an exception's type.
; expect typed: undecided
define void @src_typed() personality ptr @personality {
  invoke void @anything() to label %done unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 } catch ptr @type
  call void @takes(i8 1)
  br label %done
done:
  ret void
}
define void @tgt_typed() personality ptr @personality {
  invoke void @anything() to label %done unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 } cleanup catch ptr @type
  call void @takes(i8 1)
  br label %done
done:
  ret void
}

; LLVM knows that `fputs` does not unwind, and so that its caller does not.
; expect library_returns: undecided
define void @src_library_returns(ptr %text, ptr %file) {
  call i32 @fputs(ptr %text, ptr %file)
  ret void
}
define void @tgt_library_returns(ptr %text, ptr %file) nounwind {
  call i32 @fputs(ptr %text, ptr %file)
  ret void
}
