//go:build !purego

#include "textflag.h"

// One signed comparison finds both control characters and non-ASCII bytes.
#define MARK(from, to) \
	VMOVDQU   from(SI), Y3 \
	VPCMPGTB  Y3, Y0, Y4   \
	VPCMPEQB  Y3, Y1, Y5   \
	VPCMPEQB  Y3, Y2, Y3   \
	VPOR      Y4, Y5, Y4   \
	VPOR      Y4, Y3, Y3   \
	VPMOVMSKB Y3, AX       \
	MOVL      AX, to(DI)

#define SPLAT(value, x, y) \
	MOVL         value, AX \
	VMOVD        AX, x     \
	VPBROADCASTB x, y

// func markAVX2(marks, text []byte)
TEXT ·markAVX2(SB), NOSPLIT, $0-48
	MOVQ marks_base+0(FP), DI
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	SHRQ $6, CX
	JZ   done
	SPLAT($0x20, X0, Y0)
	SPLAT($0x22, X1, Y1)
	SPLAT($0x5c, X2, Y2)

block:
	MARK(0, 0)
	MARK(32, 4)
	ADDQ $64, SI
	ADDQ $8, DI
	DECQ CX
	JNZ  block
	VZEROUPPER

done:
	RET
