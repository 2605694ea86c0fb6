; RUN: opt-22 -S -passes=attributor < %s
; opt dies of a segmentation fault in `GlobalValue::isDeclaration`. It does so too if the callee is an argument
; and not null. Confirmed by running the command.

define void @f() {
  %p = call ptr null()
  %x = load i8, ptr %p
  ret void
}
