; The C library, and typed pointers.
@format = private constant [40 x i8] c"%d %u %lld %X|%5d|%05d|%hhx %c%s 100%%\0A\00"
@word = private constant [3 x i8] c"ok\00"

define i32 @main(i32 %argc, i8** %argv) {
  %word = getelementptr [3 x i8], [3 x i8]* @word, i64 0, i64 0
  %1 = call i32 (i8*, ...) @printf(i8* getelementptr ([40 x i8], [40 x i8]* @format, i64 0, i64 0), i32 -1, i32 -1, i64 -5000000000, i32 48879, i32 -42, i32 -42, i32 511, i32 62, i8* %word)
  %2 = call i32 @puts(i8* %word)
  %name = load i8*, i8** %argv
  %order = call i32 @strcmp(i8* %name, i8* %name)
  %digit = add i32 %argc, 48
  %3 = call i32 @putchar(i32 %digit)
  ret i32 %order
}

declare i32 @printf(i8*, ...)
declare i32 @puts(i8*)
declare i32 @putchar(i32)
declare i32 @strcmp(i8*, i8*)
