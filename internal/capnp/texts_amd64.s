//go:build !purego

#include "go_asm.h"
#include "textflag.h"

DATA places<>+0(SB)/8, $0
DATA places<>+8(SB)/8, $8
DATA places<>+16(SB)/8, $16
DATA places<>+24(SB)/8, $24
GLOBL places<>(SB), RODATA|NOPTR, $32

#define SPLAT(value, x, y) \
	MOVQ         value, AX \
	VMOVQ        AX, x     \
	VPBROADCASTQ x, y

// func nearTextsAVX2(pointers []byte, room int) (others uint64, total int)
TEXT ·nearTextsAVX2(SB), NOSPLIT, $0-48
	MOVQ    pointers_base+0(FP), SI
	SPLAT($const_kindAndSize, X8, Y8)
	SPLAT($const_nearText, X9, Y9)
	SPLAT($0xfffffffc, X10, Y10)
	SPLAT($32, X11, Y11)
	SPLAT(room+24(FP), X12, Y12)
	SPLAT(pointers_len+8(FP), X13, Y13)
	MOVQ    AX, DX
	VMOVDQU places<>(SB), Y7
	VPXOR   Y6, Y6, Y6
	VPXOR   Y5, Y5, Y5
	XORL    BX, BX
	XORL    CX, CX

four:
	VPCMPGTQ   Y7, Y13, Y0
	VPMASKMOVQ (SI)(CX*8), Y0, Y0 // past the end, null
	VPSRLQ     $35, Y0, Y1        // size
	VPAND      Y0, Y10, Y2
	VPADDQ     Y2, Y2, Y2
	VPADDQ     Y1, Y2, Y2
	VPADDQ     Y7, Y2, Y2
	VPCMPGTQ   Y12, Y2, Y2        // ends too late
	VPAND      Y0, Y8, Y3
	VPCMPEQQ   Y3, Y9, Y3
	VPANDN     Y3, Y2, Y2         // a near text
	VPAND      Y2, Y1, Y1
	VPADDQ     Y1, Y5, Y5
	VPCMPEQQ   Y0, Y6, Y0
	VPOR       Y0, Y2, Y0
	VMOVMSKPD  Y0, AX
	XORL       $15, AX
	SHLQ       CX, AX
	ORQ        AX, BX
	VPADDQ     Y11, Y7, Y7
	ADDQ       $4, CX
	SUBQ       $32, DX
	JGT        four

	VEXTRACTI128 $1, Y5, X0
	VPADDQ       X0, X5, X5
	VPSRLDQ      $8, X5, X0
	VPADDQ       X0, X5, X5
	VMOVQ        X5, total+40(FP)
	MOVQ         BX, others+32(FP)
	VZEROUPPER
	RET

// func Prefetch(bytes []byte)
TEXT ·Prefetch(SB), NOSPLIT, $0-24
	MOVQ bytes_base+0(FP), SI
	MOVQ bytes_len+8(FP), CX

line:
	PREFETCHT0 (SI)
	ADDQ       $64, SI
	SUBQ       $64, CX
	JGT        line
	RET
