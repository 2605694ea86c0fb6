; Poison and undef, in arguments and in the text.

; A `select` hides poison in the side that it does not take.
; verdict select: refuted: (0, poison) returns 0, but after the edit it returns poison
define i1 @src_select(i1 %a, i1 %b) {
  %r = select i1 %a, i1 %b, i1 false
  ret i1 %r
}
define i1 @tgt_select(i1 %a, i1 %b) {
  %r = and i1 %a, %b
  ret i1 %r
}

; Unless there can be none.
; verdict select_noundef: proved
define i1 @src_select_noundef(i1 %a, i1 noundef %b) {
  %r = select i1 %a, i1 %b, i1 false
  ret i1 %r
}
define i1 @tgt_select_noundef(i1 %a, i1 noundef %b) {
  %r = and i1 %a, %b
  ret i1 %r
}

; Each use of undef may be another number.
; verdict second_use: refuted: (undef)
define i8 @src_second_use(i8 %a) {
  %r = mul i8 %a, 2
  ret i8 %r
}
define i8 @tgt_second_use(i8 %a) {
  %r = add i8 %a, %a
  ret i8 %r
}

; One use fewer is right.
; verdict one_use: proved
define i8 @src_one_use(i8 %a) {
  %r = add i8 %a, %a
  ret i8 %r
}
define i8 @tgt_one_use(i8 %a) {
  %r = shl i8 %a, 1
  ret i8 %r
}

; No choice makes twice a number odd.
; verdict odd: refuted: but after the edit it returns 1
define i8 @src_odd() {
  %r = mul i8 undef, 2
  ret i8 %r
}
define i8 @tgt_odd() {
  ret i8 1
}

; Some choice makes it six.
; verdict even: proved
define i8 @src_even() {
  %r = mul i8 undef, 2
  ret i8 %r
}
define i8 @tgt_even() {
  ret i8 6
}

; Poison is worse than undef.
; verdict to_poison: refuted: returns undef, but after the edit it returns poison
define i8 @src_to_poison() {
  ret i8 undef
}
define i8 @tgt_to_poison() {
  ret i8 poison
}

; And undef is better than poison.
; verdict to_undef: proved
define i8 @src_to_undef() {
  ret i8 poison
}
define i8 @tgt_to_undef() {
  ret i8 undef
}

; What is frozen is a number.
; verdict thawed: refuted: returns an arbitrary value
define i8 @src_thawed(i8 %a) {
  %r = freeze i8 %a
  ret i8 %r
}
define i8 @tgt_thawed(i8 %a) {
  ret i8 %a
}

; The original may pick the same number twice.
; verdict cancelled: proved
define i8 @src_cancelled(i8 %a, i8 %b) {
  %s = add i8 %a, %b
  %r = sub i8 %s, %b
  ret i8 %r
}
define i8 @tgt_cancelled(i8 %a, i8 %b) {
  ret i8 %a
}

; The bits of a product of undef are not all free, though a mask of them says so.
; verdict imprecise: proved
define i8 @src_imprecise(i8 noundef %a) {
  ret i8 0
}
define i8 @tgt_imprecise(i8 noundef %a) {
  %u = and i8 undef, 15
  %m = mul i8 %u, 3
  %r = lshr i8 %m, 6
  ret i8 %r
}

; A branch needs a known value, and a `select` does not.
; verdict branch: refuted: it is undefined: it branches on
define i8 @src_branch(i1 %c) {
  %r = select i1 %c, i8 1, i8 2
  ret i8 %r
}
define i8 @tgt_branch(i1 %c) {
  br i1 %c, label %t, label %e
t:
  ret i8 1
e:
  ret i8 2
}

; A divisor may be undef if it cannot be zero.
; verdict divisor: proved
define i8 @src_divisor() {
  ret i8 0
}
define i8 @tgt_divisor() {
  %d = or i8 undef, 1
  %r = udiv i8 0, %d
  ret i8 %r
}
