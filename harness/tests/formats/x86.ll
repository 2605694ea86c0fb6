; x86's intrinsics on vectors of integers. Each function hashes what one of them makes of lanes that grow from %seed,
; with the second operand masked by %mask. The results are those of a processor with AVX2.

define internal <4 x i64> @lanes(i64 %seed) {
  %one = insertelement <4 x i64> poison, i64 %seed, i32 0
  %all = shufflevector <4 x i64> %one, <4 x i64> poison, <4 x i32> zeroinitializer
  %lanes = mul <4 x i64> %all, <i64 -7046029254386353131, i64 -4658895280553007687, i64 -7723592293110705685, i64 2685821657736338717>
  ret <4 x i64> %lanes
}

define internal <4 x i64> @masked(i64 %seed, i64 %mask) {
  %next = add i64 %seed, 12345
  %lanes = call <4 x i64> @lanes(i64 %next)
  %one = insertelement <4 x i64> poison, i64 %mask, i32 0
  %all = shufflevector <4 x i64> %one, <4 x i64> poison, <4 x i32> zeroinitializer
  %masked = and <4 x i64> %lanes, %all
  ret <4 x i64> %masked
}

; run: @avx2.psll.w(987654321, -1) => 0
; run: @avx2.psll.w(31337, 15) => 2020225098325739520
; run: @avx2.psll.w(77, 8725754343784451) => 0
define i64 @avx2.psll.w(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b.low = shufflevector <4 x i64> %b.all, <4 x i64> poison, <2 x i32> <i32 0, i32 1>
  %b = bitcast <2 x i64> %b.low to <8 x i16>
  %r = call <16 x i16> @llvm.x86.avx2.psll.w(<16 x i16> %a, <8 x i16> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.psra.w(987654321, -1) => 1970281887891441
; run: @avx2.psra.w(31337, 15) => -37154696908963894
; run: @avx2.psra.w(77, 8725754343784451) => -281444912463879
define i64 @avx2.psra.w(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b.low = shufflevector <4 x i64> %b.all, <4 x i64> poison, <2 x i32> <i32 0, i32 1>
  %b = bitcast <2 x i64> %b.low to <8 x i16>
  %r = call <16 x i16> @llvm.x86.avx2.psra.w(<16 x i16> %a, <8 x i16> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @sse2.psrl.q(987654321, -1) => 0
; run: @sse2.psrl.q(31337, 15) => 35782839611994369
; run: @sse2.psrl.q(77, 8725754343784451) => 0
define i64 @sse2.psrl.q(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a.low = shufflevector <4 x i64> %a.all, <4 x i64> poison, <2 x i32> <i32 0, i32 1>
  %a = bitcast <2 x i64> %a.low to <2 x i64>
  %b.low = shufflevector <4 x i64> %b.all, <4 x i64> poison, <2 x i32> <i32 0, i32 1>
  %b = bitcast <2 x i64> %b.low to <2 x i64>
  %r = call <2 x i64> @llvm.x86.sse2.psrl.q(<2 x i64> %a, <2 x i64> %b)
  %words = bitcast <2 x i64> %r to <2 x i64>
  %weighted = mul <2 x i64> %words, <i64 1, i64 3>
  %hash = call i64 @llvm.vector.reduce.add.v2i64(<2 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.psrli.d(987654321, -1) => 0
; run: @avx2.psrli.d(31337, 15) => 141656113173991754
; run: @avx2.psrli.d(77, 8725754343784451) => -2181932304593779032
define i64 @avx2.psrli.d(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <8 x i32>
  %b.low = extractelement <4 x i64> %b.all, i32 0
  %b = trunc i64 %b.low to i32
  %r = call <8 x i32> @llvm.x86.avx2.psrli.d(<8 x i32> %a, i32 %b)
  %words = bitcast <8 x i32> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.psrai.d(987654321, -1) => -12884901894
; run: @avx2.psrai.d(31337, 15) => -38487854757736118
; run: @avx2.psrai.d(77, 8725754343784451) => -6793618274702784856
define i64 @avx2.psrai.d(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <8 x i32>
  %b.low = extractelement <4 x i64> %b.all, i32 0
  %b = trunc i64 %b.low to i32
  %r = call <8 x i32> @llvm.x86.avx2.psrai.d(<8 x i32> %a, i32 %b)
  %words = bitcast <8 x i32> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.psllv.q.256(987654321, -1) => 0
; run: @avx2.psllv.q.256(31337, 15) => 4158298244393033292
; run: @avx2.psllv.q.256(77, 8725754343784451) => 0
define i64 @avx2.psllv.q.256(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <4 x i64>
  %b = bitcast <4 x i64> %b.all to <4 x i64>
  %r = call <4 x i64> @llvm.x86.avx2.psllv.q.256(<4 x i64> %a, <4 x i64> %b)
  %words = bitcast <4 x i64> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.psrav.d.256(987654321, -1) => -12884901894
; run: @avx2.psrav.d.256(31337, 15) => -2518045635339317230
; run: @avx2.psrav.d.256(77, 8725754343784451) => 26077680773
define i64 @avx2.psrav.d.256(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <8 x i32>
  %b = bitcast <4 x i64> %b.all to <8 x i32>
  %r = call <8 x i32> @llvm.x86.avx2.psrav.d.256(<8 x i32> %a, <8 x i32> %b)
  %words = bitcast <8 x i32> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.pshuf.b(987654321, -1) => 8189629844779778087
; run: @avx2.pshuf.b(31337, 15) => 2242545357980376421
; run: @avx2.pshuf.b(77, 8725754343784451) => 9164402958378697396
define i64 @avx2.pshuf.b(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <32 x i8>
  %b = bitcast <4 x i64> %b.all to <32 x i8>
  %r = call <32 x i8> @llvm.x86.avx2.pshuf.b(<32 x i8> %a, <32 x i8> %b)
  %words = bitcast <32 x i8> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.pavg.b(987654321, -1) => 120817562073513235
; run: @avx2.pavg.b(31337, 15) => -1149663711671963909
; run: @avx2.pavg.b(77, 8725754343784451) => -4197223017612045451
define i64 @avx2.pavg.b(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <32 x i8>
  %b = bitcast <4 x i64> %b.all to <32 x i8>
  %r = call <32 x i8> @llvm.x86.avx2.pavg.b(<32 x i8> %a, <32 x i8> %b)
  %words = bitcast <32 x i8> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.psign.b(987654321, -1) => -2624268253577011586
; run: @avx2.psign.b(31337, 15) => 2930
; run: @avx2.psign.b(77, 8725754343784451) => 421657259131996858
define i64 @avx2.psign.b(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <32 x i8>
  %b = bitcast <4 x i64> %b.all to <32 x i8>
  %r = call <32 x i8> @llvm.x86.avx2.psign.b(<32 x i8> %a, <32 x i8> %b)
  %words = bitcast <32 x i8> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @ssse3.pshuf.b.128(987654321, -1) => -5980496122800504793
; run: @ssse3.pshuf.b.128(31337, 15) => 8536140394893047398
; run: @ssse3.pshuf.b.128(77, 8725754343784451) => 4979368905559983516
define i64 @ssse3.pshuf.b.128(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a.low = shufflevector <4 x i64> %a.all, <4 x i64> poison, <2 x i32> <i32 0, i32 1>
  %a = bitcast <2 x i64> %a.low to <16 x i8>
  %b.low = shufflevector <4 x i64> %b.all, <4 x i64> poison, <2 x i32> <i32 0, i32 1>
  %b = bitcast <2 x i64> %b.low to <16 x i8>
  %r = call <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8> %a, <16 x i8> %b)
  %words = bitcast <16 x i8> %r to <2 x i64>
  %weighted = mul <2 x i64> %words, <i64 1, i64 3>
  %hash = call i64 @llvm.vector.reduce.add.v2i64(<2 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.pmulh.w(987654321, -1) => 7215027563904647156
; run: @avx2.pmulh.w(31337, 15) => 524262
; run: @avx2.pmulh.w(77, 8725754343784451) => -9851632775987207
define i64 @avx2.pmulh.w(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <16 x i16> @llvm.x86.avx2.pmulh.w(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.pmulhu.w(987654321, -1) => 7568569296089720701
; run: @avx2.pmulhu.w(31337, 15) => 54
; run: @avx2.pmulhu.w(77, 8725754343784451) => 52072913643962375
define i64 @avx2.pmulhu.w(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <16 x i16> @llvm.x86.avx2.pmulhu.w(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.pmul.hr.sw(987654321, -1) => -4016125952996311061
; run: @avx2.pmul.hr.sw(31337, 15) => 524242
; run: @avx2.pmul.hr.sw(77, 8725754343784451) => -18014432870596611
define i64 @avx2.pmul.hr.sw(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <16 x i16> @llvm.x86.avx2.pmul.hr.sw(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.phadd.w(987654321, -1) => -7972588481372408562
; run: @avx2.phadd.w(31337, 15) => -4089785076966385452
; run: @avx2.phadd.w(77, 8725754343784451) => -1790808712139150514
define i64 @avx2.phadd.w(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <16 x i16> @llvm.x86.avx2.phadd.w(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.phadd.sw(987654321, -1) => -7031617633342376690
; run: @avx2.phadd.sw(31337, 15) => 6397691075468532622
; run: @avx2.phadd.sw(77, 8725754343784451) => -1790662832291098731
define i64 @avx2.phadd.sw(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <16 x i16> @llvm.x86.avx2.phadd.sw(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.phsub.sw(987654321, -1) => -2881348393948399839
; run: @avx2.phsub.sw(31337, 15) => 3173616972726705876
; run: @avx2.phsub.sw(77, 8725754343784451) => -63756529912936276
define i64 @avx2.phsub.sw(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <16 x i16> @llvm.x86.avx2.phsub.sw(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.phsub.d(987654321, -1) => -8128561382443413200
; run: @avx2.phsub.d(31337, 15) => -8501431709224906826
; run: @avx2.phsub.d(77, 8725754343784451) => -8727317510081297028
define i64 @avx2.phsub.d(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <8 x i32>
  %b = bitcast <4 x i64> %b.all to <8 x i32>
  %r = call <8 x i32> @llvm.x86.avx2.phsub.d(<8 x i32> %a, <8 x i32> %b)
  %words = bitcast <8 x i32> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.pmadd.wd(987654321, -1) => 5869425173113541443
; run: @avx2.pmadd.wd(31337, 15) => 34358254496
; run: @avx2.pmadd.wd(77, 8725754343784451) => -12717432524304022
define i64 @avx2.pmadd.wd(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <8 x i32> @llvm.x86.avx2.pmadd.wd(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <8 x i32> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.pmadd.ub.sw(987654321, -1) => -5849356689405228186
; run: @avx2.pmadd.ub.sw(31337, 15) => 21920
; run: @avx2.pmadd.ub.sw(77, 8725754343784451) => -7757703064559676044
define i64 @avx2.pmadd.ub.sw(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <32 x i8>
  %b = bitcast <4 x i64> %b.all to <32 x i8>
  %r = call <16 x i16> @llvm.x86.avx2.pmadd.ub.sw(<32 x i8> %a, <32 x i8> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.packsswb(987654321, -1) => 216453161840345343
; run: @avx2.packsswb(31337, 15) => 216733868000869955
; run: @avx2.packsswb(77, 8725754343784451) => -569969136764760306
define i64 @avx2.packsswb(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <32 x i8> @llvm.x86.avx2.packsswb(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <32 x i8> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.packuswb(987654321, -1) => 144675951840590335
; run: @avx2.packuswb(31337, 15) => 73179443790544963
; run: @avx2.packuswb(77, 8725754343784451) => -714930961645481458
define i64 @avx2.packuswb(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <16 x i16>
  %b = bitcast <4 x i64> %b.all to <16 x i16>
  %r = call <32 x i8> @llvm.x86.avx2.packuswb(<16 x i16> %a, <16 x i16> %b)
  %words = bitcast <32 x i8> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.packssdw(987654321, -1) => 844420635033593
; run: @avx2.packssdw(31337, 15) => 844742757515331
; run: @avx2.packssdw(77, 8725754343784451) => -1970333427138562
define i64 @avx2.packssdw(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <8 x i32>
  %b = bitcast <4 x i64> %b.all to <8 x i32>
  %r = call <16 x i16> @llvm.x86.avx2.packssdw(<8 x i32> %a, <8 x i32> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}

; run: @avx2.packusdw(987654321, -1) => 1125904201613305
; run: @avx2.packusdw(31337, 15) => 1407705595969603
; run: @avx2.packusdw(77, 8725754343784451) => -1407374883684354
define i64 @avx2.packusdw(i64 %seed, i64 %mask) {
  %a.all = call <4 x i64> @lanes(i64 %seed)
  %b.all = call <4 x i64> @masked(i64 %seed, i64 %mask)
  %a = bitcast <4 x i64> %a.all to <8 x i32>
  %b = bitcast <4 x i64> %b.all to <8 x i32>
  %r = call <16 x i16> @llvm.x86.avx2.packusdw(<8 x i32> %a, <8 x i32> %b)
  %words = bitcast <16 x i16> %r to <4 x i64>
  %weighted = mul <4 x i64> %words, <i64 1, i64 3, i64 5, i64 7>
  %hash = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %weighted)
  ret i64 %hash
}
