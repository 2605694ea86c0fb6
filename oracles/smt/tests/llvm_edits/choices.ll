; What `undef` and `freeze` may give.

declare void @other()
declare i32 @memcmp(ptr, ptr, i64)
declare void @sink(i8)
declare i8 @pure(i8) nounwind willreturn memory(none)

;; wrong: a call is dropped on one outcome of a `freeze`
define i1 @f() {
  %c = freeze i1 undef
  br i1 %c, label %yes, label %no
yes:
  <<call void @other()|>>
  ret i1 true
no:
  ret i1 false
}

;; wrong: the outcomes of a `freeze` are crossed
define i1 @f() {
  %c = freeze i1 undef
  br i1 %c, label %yes, label %no
yes:
  call void @other()
  ret i1 <<true|false>>
no:
  ret i1 <<false|true>>
}

;; wrong: a `freeze` that has been passed on chooses again
define i8 @f() {
  %x = freeze i8 undef
  call void @sink(i8 %x)
  ret i8 <<%x|0>>
}

;; right: a `freeze` chooses once
define i8 @f() {
  <<%x = freeze i8 poison|>>
  call void @sink(i8 <<%x|4>>)
  ret i8 <<%x|4>>
}

;; wrong: a `freeze` chooses twice
define i8 @f() {
  <<%x = freeze i8 poison|>>
  call void @sink(i8 <<%x|4>>)
  ret i8 <<%x|5>>
}

;; wrong: a `freeze` is branched on after it has chosen
define i8 @f() {
  <<%x = freeze i8 poison|>>
  call void @sink(i8 <<%x|4>>)
  %c = icmp eq i8 <<%x|5>>, 4
  br i1 %c, label %yes, label %no
yes:
  ret i8 1
no:
  ret i8 0
}

;; wrong: a `freeze` cannot choose what a call makes of it
define i8 @f() {
  %x = freeze i8 poison
  %y = call i8 @pure(i8 %x)
  <<%z = sub i8 %y, %x|>>
  ret i8 <<%z|0>>
}

;; wrong: nor can it if the edit has no `freeze`
define i8 @f() {
  <<%x = freeze i8 poison|>>
  <<%y = call i8 @pure(i8 %x)|>>
  <<%z = sub i8 %y, %x|>>
  ret i8 <<%z|0>>
}

;; wrong: a frozen value becomes `undef`
define i8 @f() {
  <<%x = freeze i8 undef|>>
  ret i8 <<%x|undef>>
}

;; wrong: a `freeze` is dropped
define i8 @f(i8 %a) {
  <<%x = freeze i8 %a|>>
  ret i8 <<%x|%a>>
}

;; wrong: a `freeze` of a number chooses nothing
define i8 @f(i8 %a) {
  <<%x = freeze i8 %a|>>
  ret i8 <<%x|0>>
}

;; wrong: a `freeze` is repeated
define i8 @f(i8 %a) {
  %x = freeze i8 %a
  %y = freeze i8 %a
  %z = sub i8 %x, <<%x|%y>>
  ret i8 %z
}

;; right: a `freeze` moves to an operand
define i32 @f(i32 %a) {
  %x = <<add nsw i32 %a, 1|freeze i32 %a>>
  %y = <<freeze i32 %x|add i32 %x, 1>>
  ret i32 %y
}

;; wrong: a `freeze` moves to an operand, and a flag stays
define i32 @f(i32 %a) {
  %x = <<add nsw i32 %a, 1|freeze i32 %a>>
  %y = <<freeze i32 %x|add nsw i32 %x, 1>>
  ret i32 %y
}

;; wrong: an argument that may be `undef` is used twice
define i8 @f(i8 %a) {
  %x = <<mul i8 %a, 2|add i8 %a, %a>>
  ret i8 %x
}

;; right: the original can pick whatever the edit does
define i1 @f(i8 %a, i8 %b) {
  %c = icmp samesign <<slt|ult>> i8 %a, %b
  ret i1 %c
}

;; right: an `undef` pointer may be any
define ptr @f(ptr noundef %p, i1 %c) {
  %q = select i1 %c, ptr undef, ptr %p
  ret ptr <<%q|%p>>
}

;; wrong: `undef` does not become poison
define ptr @f(ptr %p, i1 %c) {
  %q = select i1 %c, ptr undef, ptr %p
  ret ptr <<%q|%p>>
}

;; right: `memcmp` may give any number of the right sign
@low = constant i8 1
@high = constant i8 9
define i32 @f() {
  <<%r = call i32 @memcmp(ptr @low, ptr @high, i64 1)|>>
  ret i32 <<%r|-1>>
}

;; refuted: `memcmp` gives no number of the other sign
@low = constant i8 1
@high = constant i8 9
define i32 @f() {
  <<%r = call i32 @memcmp(ptr @low, ptr @high, i64 1)|>>
  ret i32 <<%r|1>>
}

;; wrong: nothing says which number `memcmp` gives
@low = constant i8 1
@high = constant i8 9
define i32 @f() {
  <<|%r = call i32 @memcmp(ptr @low, ptr @high, i64 1)>>
  ret i32 <<-8|%r>>
}

;; right: `memcmp` of one byte becomes a subtraction
define i32 @f(ptr %p, ptr %q) {
  %a = load i8, ptr %p
  %b = load i8, ptr %q
  %x = zext i8 %a to i32
  %y = zext i8 %b to i32
  %r = <<call i32 @memcmp(ptr %p, ptr %q, i64 1)|sub i32 %x, %y>>
  ret i32 %r
}
