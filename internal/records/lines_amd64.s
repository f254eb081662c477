//go:build !purego

#include "textflag.h"

#define SPLAT(value, x, y) \
	MOVL         value, AX \
	VMOVD        AX, x     \
	VPBROADCASTB x, y

// By its low four bits, the byte that may follow '}' on a plain line: '"', '\n', ',' or '}'; ']' is tested apart.
DATA follows<>+0(SB)/8, $0x0000000000220001
DATA follows<>+8(SB)/8, $0x00007d2c000a0000
GLOBL follows<>(SB), RODATA|NOPTR, $16

// PAIRS sets doubts and newlines for the 32 bytes at an offset.
#define PAIRS(offset, doubts, newlines) \
	VMOVDQU  offset(SI)(DX*1), Y5   \
	VMOVDQU  offset+1(SI)(DX*1), Y6 \
	VPCMPEQB Y5, Y0, newlines       \
	VPCMPEQB Y5, Y1, Y5             \ // '}'
	VPCMPEQB Y6, Y2, Y7             \
	VPANDN   newlines, Y7, doubts   \ // '\n', and no '{' after it
	VPCMPEQB Y6, Y0, Y7             \
	VPANDN   Y7, Y5, Y7             \ // no '}', and '\n' after it
	VPOR     Y7, doubts, doubts     \
	VPSHUFB  Y6, Y4, Y7             \
	VPCMPEQB Y6, Y7, Y7             \
	VPCMPEQB Y6, Y3, Y6             \
	VPOR     Y6, Y7, Y7             \
	VPANDN   Y5, Y7, Y7             \ // '}', and something unusual after it
	VPOR     Y7, doubts, doubts

// func checkPairs(text []byte) (checked, newlines int)
TEXT ·checkPairs(SB), NOSPLIT, $0-40
	MOVQ           text_base+0(FP), SI
	MOVQ           text_len+8(FP), CX
	SUBQ           $65, CX
	XORL           DX, DX
	XORL           BX, BX
	SPLAT($'\n', X0, Y0)
	SPLAT($'}', X1, Y1)
	SPLAT($'{', X2, Y2)
	SPLAT($']', X3, Y3)
	VBROADCASTI128 follows<>(SB), Y4
	JMP            next

block:
	PAIRS(0, Y8, Y9)
	PAIRS(32, Y10, Y11)
	VPOR      Y8, Y10, Y8
	VPTEST    Y8, Y8
	JNE       done
	VPMOVMSKB Y9, AX
	VPMOVMSKB Y11, DI
	POPCNTL   AX, AX
	POPCNTL   DI, DI
	ADDQ      AX, BX
	ADDQ      DI, BX
	ADDQ      $64, DX

next:
	CMPQ DX, CX
	JLE  block

done:
	VZEROUPPER
	MOVQ DX, checked+24(FP)
	MOVQ BX, newlines+32(FP)
	RET
