; What is not modelled rules out the verdicts that it could make wrong, and no others.
@g = global i8 0
declare void @outside()

define weak i8 @replaceable() {
  ret i8 1
}

; A volatile store is seen, though it is overwritten.
; verdict volatile: refuted: volatile.store
define void @src_volatile() {
  store volatile i8 1, ptr @g
  store i8 2, ptr @g
  ret void
}
define void @tgt_volatile() {
  store i8 2, ptr @g
  ret void
}

; A word that phizz has never seen.
; verdict new_word: unknown: of the edit: the attribute `fromnextyear` is not modelled
define i8 @src_new_word(i8 %a) {
  ret i8 %a
}
define i8 @tgt_new_word(i8 fromnextyear(3) %a) {
  ret i8 %a
}

; It might make a difference right.
; verdict new_word_before: unknown: `fromnextyear`
define i8 @src_new_word_before(i8 %a) fromnextyear {
  ret i8 1
}
define i8 @tgt_new_word_before(i8 %a) {
  ret i8 2
}

; A promise of the original cannot make a proof false.
; verdict promise_dropped: proved
define i8 @src_promise_dropped(ptr noalias %p) {
  ret i8 1
}
define i8 @tgt_promise_dropped(ptr %p) {
  ret i8 1
}

; One of the edit can.
; verdict promise_added: unknown: `noalias`
define i8 @src_promise_added(ptr %p) {
  ret i8 1
}
define i8 @tgt_promise_added(ptr noalias %p) {
  ret i8 1
}

; But it cannot make a difference right.
; verdict promise_and_bug: refuted
define i8 @src_promise_and_bug(ptr %p) {
  ret i8 1
}
define i8 @tgt_promise_and_bug(ptr noalias %p) {
  ret i8 2
}

; Metadata is a promise too.
; verdict metadata: unknown: `!invariant.load`
define i8 @src_metadata() {
  %r = load i8, ptr @g
  ret i8 %r
}
define i8 @tgt_metadata() {
  %r = load i8, ptr @g, !invariant.load !{}
  ret i8 %r
}

; Hints are harmless.
; verdict hints: proved
define i8 @src_hints() {
  ret i8 1
}
define i8 @tgt_hints() cold noinline "frame-pointer"="all" {
  ret i8 1
}

; The linker may choose another body.
; verdict weak: refuted
define i8 @src_weak() {
  %r = call i8 @replaceable()
  ret i8 %r
}
define i8 @tgt_weak() {
  ret i8 1
}

; Nothing is known of the callee.
; verdict declared: refuted: @outside()
define void @src_declared() {
  call void @outside()
  ret void
}
define void @tgt_declared() {
  ret void
}

; Callers rely on it.
; verdict convention: unknown: `fastcc`
define void @src_convention() {
  ret void
}
define fastcc void @tgt_convention() {
  ret void
}

declare i32 @__gxx_personality_v0(...)
declare void @takes(i32)

; A plain cleanup is modelled.
; verdict cleanup: proved
define void @src_cleanup() personality ptr @__gxx_personality_v0 {
  invoke void @outside() to label %done unwind label %pad
done:
  ret void
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  call void @takes(i32 2)
  resume { ptr, i32 } %thrown
}
define void @tgt_cleanup() personality ptr @__gxx_personality_v0 {
  invoke void @outside() to label %done unwind label %pad
done:
  ret void
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  %two = add i32 1, 1
  call void @takes(i32 %two)
  resume { ptr, i32 } %thrown
}

; An empty filter ends the program.
; verdict filter: unknown: `filter`
define void @src_filter() personality ptr @__gxx_personality_v0 {
  invoke void @outside() to label %done unwind label %pad
done:
  ret void
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %thrown
}
define void @tgt_filter() personality ptr @__gxx_personality_v0 {
  invoke void @outside() to label %done unwind label %pad
done:
  ret void
pad:
  %thrown = landingpad { ptr, i32 } filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %thrown
}

; The selector is not the original's to choose.
; verdict selector: unknown: selector
define void @src_selector() personality ptr @__gxx_personality_v0 {
  invoke void @outside() to label %done unwind label %pad
done:
  ret void
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  %which = extractvalue { ptr, i32 } %thrown, 1
  call void @takes(i32 %which)
  resume { ptr, i32 } %thrown
}
define void @tgt_selector() personality ptr @__gxx_personality_v0 {
  invoke void @outside() to label %done unwind label %pad
done:
  ret void
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  %which = extractvalue { ptr, i32 } %thrown, 1
  call void @takes(i32 77)
  resume { ptr, i32 } %thrown
}

; A float goes in another register than an integer.
; verdict float: refuted: makes obj0(0.0) its call 1
define void @src_float(ptr %f) {
  call void %f(float 0.0)
  ret void
}
define void @tgt_float(ptr %f) {
  call void %f(i32 0)
  ret void
}

; A comparison with null reveals something.
; verdict nullness: unknown: `captures`
define i1 @src_nullness(ptr captures(address_is_null) %p) {
  %r = icmp eq ptr %p, null
  ret i1 %r
}
define i1 @tgt_nullness(ptr captures(none) %p) {
  %r = icmp eq ptr %p, null
  ret i1 %r
}
