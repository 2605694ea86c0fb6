@to = global [9000 x i32] zeroinitializer, align 4
@from = global [9000 x i32] zeroinitializer, align 4

;; right: a loop becomes a `memset`
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 16843009, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memset.p0.i64(ptr align 4 %p, i8 1, i64 %bytes, i1 false)
  br label %done>>
done:
  ret void
}

;; wrong: it fills with another byte
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 16843009, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memset.p0.i64(ptr align 4 %p, i8 2, i64 %bytes, i1 false)
  br label %done>>
done:
  ret void
}

;; wrong: it fills one byte too many
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 16843009, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memset.p0.i64(ptr align 4 %p, i8 1, i64 %extra, i1 false)
  br label %done>>
done:
  ret void
}

;; wrong: it fills a byte for each element
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 16843009, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memset.p0.i64(ptr align 4 %p, i8 1, i64 %count, i1 false)
  br label %done>>
done:
  ret void
}

;; wrong: it stops after trip 5,000
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 16843009, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memset.p0.i64(ptr align 4 %p, i8 1, i64 %capped, i1 false)
  br label %done>>
done:
  ret void
}

;; wrong: the loop leaves gaps
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i64, ptr %p, i64 %i
  store i32 16843009, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memset.p0.i64(ptr align 4 %p, i8 1, i64 %bytes, i1 false)
  br label %done>>
done:
  ret void
}

;; right: a loop becomes a `memcpy`
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i32, ptr @to, i64 %i
  %source = getelementptr inbounds i32, ptr @from, i64 %i
  %item = load i32, ptr %source
  store i32 %item, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 @to, ptr align 4 @from, i64 %bytes, i1 false)
  br label %done>>
done:
  ret void
}

;; wrong: it copies one byte too many
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i32, ptr @to, i64 %i
  %source = getelementptr inbounds i32, ptr @from, i64 %i
  %item = load i32, ptr %source
  store i32 %item, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 @to, ptr align 4 @from, i64 %extra, i1 false)
  br label %done>>
done:
  ret void
}

;; wrong: the source may overlap the target
define void @f(ptr noundef %p, i32 noundef %n) {
entry:
  %count = zext i32 %n to i64
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done
loop:
  <<%i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %at = getelementptr inbounds i32, ptr @to, i64 %i
  %source = getelementptr inbounds i32, ptr %p, i64 %i
  %item = load i32, ptr %source
  store i32 %item, ptr %at
  %j = add nuw nsw i64 %i, 1
  %again = icmp ne i64 %j, %count
  br i1 %again, label %loop, label %done|%bytes = shl nuw nsw i64 %count, 2
  %extra = add i64 %bytes, 1
  %capped = call i64 @llvm.umin.i64(i64 %bytes, i64 20000)
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 @to, ptr align 4 %p, i64 %bytes, i1 false)
  br label %done>>
done:
  ret void
}
