declare i32 @look(ptr) nounwind willreturn memory(argmem: read)
declare i32 @peek() nounwind willreturn memory(inaccessiblemem: read)
declare i32 @wait(ptr) nounwind memory(argmem: read)
declare void @poke() nounwind willreturn memory(inaccessiblemem: readwrite)
declare void @use(i32) memory(inaccessiblemem: readwrite)
declare i1 @more() memory(inaccessiblemem: readwrite)
declare double @sin(double)
@errno = external global i32

;; right: the same question is asked once
define i32 @f(ptr noundef %p) {
entry:
  br label %loop
loop:
  %a = call i32 @look(ptr %p)
  <<%b = call i32 @look(ptr %p)|>>
  call void @use(i32 <<%b|%a>>)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret i32 %a
}

;; wrong: a store comes between the two questions
define i32 @f(ptr noundef %p) {
  %a = call i32 @look(ptr %p)
  store i8 1, ptr %p
  <<%b = call i32 @look(ptr %p)|>>
  ret i32 <<%b|%a>>
}

;; wrong: a call between the two may change what its module keeps
define i32 @f() {
  %a = call i32 @peek()
  call void @poke()
  <<%b = call i32 @peek()|>>
  ret i32 <<%b|%a>>
}

;; wrong: what the module keeps changes on each trip
define void @f() {
entry:
  %first = call i32 @peek()
  br label %loop
loop:
  <<%a = call i32 @peek()|>>
  call void @use(i32 <<%a|%first>>)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

;; right: two questions change places
define i32 @f(ptr noundef %p, ptr noundef %q) {
  <<%a = call i32 @look(ptr %p)|%c = call i32 @peek()>>
  <<%c = call i32 @peek()|%a = call i32 @look(ptr %p)>>
  %r = sub i32 %a, %c
  ret i32 %r
}

;; wrong: a question is asked where the original does not ask it
define i32 @f(ptr noundef %p, i1 noundef %c) {
entry:
  <<|%a = call i32 @look(ptr %p)>>
  br i1 %c, label %ask, label %done
ask:
  <<%a = call i32 @look(ptr %p)|>>
  ret i32 %a
done:
  ret i32 0
}

;; wrong: a question is asked after its object is freed
declare void @free(ptr)
define i32 @f(ptr noundef %p) {
  <<%a = call i32 @look(ptr %p)|call void @free(ptr %p)>>
  <<call void @free(ptr %p)|%a = call i32 @look(ptr %p)>>
  ret i32 %a
}

;; wrong: a call that may not return is dropped
define i32 @f(ptr noundef %p) {
  <<%a = call i32 @wait(ptr %p)|>>
  ret i32 0
}

;; wrong: a function of mathematics may set `errno`
define i32 @f(double noundef %x) {
  store i32 0, ptr @errno
  %y = call double @sin(double %x)
  %e = load i32, ptr @errno
  ret i32 <<%e|0>>
}

;; right: it is declared to use no memory but `errno`
declare double @cos(double) <<|nofree nounwind willreturn memory(errnomem: write)>>
define double @f(double noundef %x) {
  %y = call double @cos(double %x)
  ret double %y
}

;; wrong: it is declared to use no memory at all
declare double @cos(double) <<|memory(none)>>
define double @f(double noundef %x) {
  %y = call double @cos(double %x)
  ret double %y
}

;; right: a call keeps its type tag
define double @f(double noundef %x) {
  %y = call double @sin(double %x), !tbaa !0
  %z = <<fmul double %y, 2.0|fmul double 2.0, %y>>
  ret double %z
}
!0 = !{!1, !1, i64 0}
!1 = !{!"int", !{!"root"}, i64 0}

;; wrong: a call gains a type tag
define double @f(double noundef %x) {
  %y = call double @sin(double %x)<<|, !tbaa !0>>
  ret double %y
}
!0 = !{!1, !1, i64 0}
!1 = !{!"int", !{!"root"}, i64 0}

;; wrong: a question gains a type tag as it moves
define i32 @f(ptr noundef %p) {
  <<%c = call i32 @peek()|%a = call i32 @look(ptr %p), !tbaa !0>>
  <<%a = call i32 @look(ptr %p)|%c = call i32 @peek()>>
  %r = sub i32 %a, %c
  ret i32 %r
}
!0 = !{!1, !1, i64 0}
!1 = !{!"int", !{!"root"}, i64 0}

;; right: a call cannot change an object that is kept from it
declare ptr @malloc(i64)
declare i1 @any(ptr)
define i32 @f(ptr noundef %q) {
entry:
  %p = call ptr @malloc(i64 4)
  store i32 7, ptr %p
  br label %loop
loop:
  %again = call i1 @any(ptr %q)
  br i1 %again, label %loop, label %done
done:
  %x = load i32, ptr %p
  ret i32 <<%x|7>>
}

;; wrong: the object's address gets out through memory, after the first call
declare ptr @malloc(i64)
declare i1 @any(ptr)
define i32 @f(ptr noundef %q) {
entry:
  %p = call ptr @malloc(i64 4)
  store i32 7, ptr %p
  br label %loop
loop:
  %again = call i1 @any(ptr %q)
  %inner = getelementptr i8, ptr %p, i64 2
  %either = select i1 %again, ptr %inner, ptr null
  store ptr %either, ptr %q
  br i1 %again, label %loop, label %done
done:
  %x = load i32, ptr %p
  ret i32 <<%x|7>>
}

;; wrong: a question about `undef` is asked twice
declare noundef i32 @compute(i32) nounwind willreturn memory(none)
define i32 @f(i32 %x) {
  %a = call i32 @compute(i32 %x)
  <<|%b = call i32 @compute(i32 %x)>>
  %r = sub i32 %a, <<%a|%b>>
  ret i32 %r
}

;; wrong: a load sinks past the `fclose` that frees its object
declare i32 @fclose(ptr)
define i32 @f(ptr noundef %p) {
  <<%x = load i32, ptr %p|%r = call i32 @fclose(ptr %p)>>
  <<%r = call i32 @fclose(ptr %p)|%x = load i32, ptr %p>>
  ret i32 0
}
