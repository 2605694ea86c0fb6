; RUN: opt-22 -S -passes=typepromotion -mtriple=aarch64 < %s
; @f(0) compares 2 with 1, and should give false. The pass widens the sum to `%x - 254` in 32 bits and keeps
; `samesign`, so it compares -254 with 1, which is poison. Confirmed by this argument on the output of opt.

define i1 @f(i8 zeroext %x) {
  %sum = add i8 %x, 2
  %r = icmp samesign ult i8 %sum, 1
  ret i1 %r
}
