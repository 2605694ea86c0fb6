; Allocation.

declare ptr @malloc(i64)
declare ptr @calloc(i64, i64)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
declare void @any(ptr)

;; right: an unused allocation goes
define i1 @f() {
  <<%p = call ptr @malloc(i64 4)|>>
  <<%i = ptrtoint ptr %p to i64|>>
  <<%c = icmp eq i64 %i, 0|>>
  ret i1 <<%c|false>>
}

;; wrong: an allocation may fail
define ptr @f() {
  %p = call ptr @malloc(i64 4)
  %c = icmp eq ptr %p, null
  br i1 <<%c|false>>, label %none, label %some
none:
  ret ptr null
some:
  store i8 0, ptr %p
  ret ptr %p
}

;; wrong: an allocation that is too large cannot succeed
define i1 @f() {
  <<%p = call ptr @malloc(i64 -1)|>>
  <<%c = icmp eq ptr %p, null|>>
  ret i1 <<%c|false>>
}

;; wrong: an allocation shrinks
define ptr @f() {
  %p = call ptr @malloc(i64 <<8|4>>)
  ret ptr %p
}

;; wrong: `calloc` becomes `malloc`
define ptr @f() {
  %p = call ptr <<@calloc(i64 1, i64 4)|@malloc(i64 4)>>
  ret ptr %p
}

;; wrong: a store to a result goes
define ptr @f() {
  %p = call ptr @malloc(i64 4)
  store i8 0, ptr %p
  <<store i8 1, ptr %p|>>
  ret ptr %p
}

;; wrong: a `free` is added
define void @f(ptr %p) {
  <<|call void @free(ptr %p)>>
  ret void
}

;; wrong: a `free` is repeated
define void @f(ptr %p) {
  call void @free(ptr %p)
  <<|call void @free(ptr %p)>>
  ret void
}

;; wrong: a `free` moves above a load
define i8 @f(ptr %p, ptr %q) {
  <<|call void @free(ptr %p)>>
  %v = load i8, ptr %q
  <<call void @free(ptr %p)|>>
  ret i8 %v
}

;; wrong: a `free` moves above a call
define void @f(ptr %p) {
  <<|call void @free(ptr %p)>>
  call void @any(ptr %p)
  <<call void @free(ptr %p)|>>
  ret void
}

;; wrong: a result is freed
define ptr @f() {
  %p = call ptr @malloc(i64 4)
  <<|call void @free(ptr %p)>>
  ret ptr %p
}

;; right: a store before a `free` goes
define void @f(ptr %p) {
  <<store i8 1, ptr %p|>>
  call void @free(ptr %p)
  ret void
}

;; right: `free` needs no test for null
define void @f(ptr %p) {
  %c = icmp eq ptr %p, null
  br i1 <<%c|false>>, label %done, label %some
some:
  call void @free(ptr %p)
  br label %done
done:
  ret void
}

;; right: two live objects have two addresses
define i1 @f() {
  %p = call ptr @malloc(i64 4)
  %q = call ptr @malloc(i64 4)
  store i8 0, ptr %p
  store i8 0, ptr %q
  %c = icmp eq ptr %p, %q
  ret i1 <<%c|false>>
}

;; wrong: an address may be reused once it is freed
define i1 @f() {
  %p = call ptr @malloc(i64 4)
  store i8 0, ptr %p
  <<|call void @free(ptr %p)>>
  %q = call ptr @malloc(i64 4)
  store i8 0, ptr %q
  %c = icmp eq ptr %p, %q
  <<call void @free(ptr %p)|>>
  ret i1 %c
}

;; right: `realloc` of null is `malloc`
define ptr @f() {
  %p = call ptr <<@realloc(ptr null, i64 4)|@malloc(i64 4)>>
  ret ptr %p
}

;; right: `realloc` keeps the bytes
define i8 @f(ptr %p) {
  store i8 5, ptr %p
  %q = call ptr @realloc(ptr %p, i64 4)
  %v = load i8, ptr %q
  ret i8 <<%v|5>>
}

;; wrong: a store before a `realloc` goes
define ptr @f(ptr %p) {
  <<store i8 5, ptr %p|>>
  %q = call ptr @realloc(ptr %p, i64 4)
  store i8 0, ptr %q
  store i8 0, ptr <<%q|%p>>
  ret ptr %q
}

;; wrong: `realloc` keeps other bytes
define ptr @f(ptr %p) {
  store i8 <<5|6>>, ptr %p
  %q = call ptr @realloc(ptr %p, i64 4)
  ret ptr %q
}

;; wrong: `realloc` frees the old object
define ptr @f(ptr %p) {
  %a = load i8, ptr %p
  %q = call ptr @realloc(ptr %p, i64 4)
  <<|%b = load i8, ptr %p>>
  ret ptr %q
}
