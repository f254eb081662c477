//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define OUT   DI  // after the last whole step
#define AT    R8  // after this step's text
#define LIMIT R9  // this leaves jsontext.Padding
#define STEP  SI
#define LEFT  R10
#define ROW   R11
#define VALUE(field) (step_values+field)(STEP)

// SPREAD gives each of the eight decimal digits of AX a byte, the first lowest: in halves, then pairs, then singly.
#define SPREAD \
	IMUL3Q $109951163, AX, CX     \
	SHRQ   $40, CX                \
	IMUL3Q $10000, CX, DX         \
	SUBQ   DX, AX                 \
	SHLQ   $32, AX                \
	ORQ    CX, AX                 \
	IMUL3Q $10486, AX, CX         \
	SHRQ   $20, CX                \
	ANDQ   constants<>+0(SB), CX  \
	IMUL3Q $100, CX, DX           \
	SUBQ   DX, AX                 \
	SHLQ   $16, AX                \
	ORQ    CX, AX                 \
	IMUL3Q $103, AX, CX           \
	SHRQ   $10, CX                \
	ANDQ   constants<>+8(SB), CX  \
	IMUL3Q $10, CX, DX            \
	SUBQ   DX, AX                 \
	SHLQ   $8, AX                 \
	ORQ    CX, AX

DATA constants<>+0(SB)/8, $0x0000007f0000007f
DATA constants<>+8(SB)/8, $0x000f000f000f000f
DATA constants<>+16(SB)/8, $"00000000"
DATA constants<>+24(SB)/8, $10000000000000000
DATA constants<>+32(SB)/8, $0xabcc77118461cefd // 2^90 / 1e8, rounded up
DATA constants<>+40(SB)/8, $"false"
DATA constants<>+48(SB)/8, $"true"
DATA constants<>+56(SB)/8, $"null"
DATA constants<>+64(SB)/3, $"\x1f\"\\"
GLOBL constants<>(SB), RODATA|NOPTR, $72

// BIT leaves the row's bit of the bitmap at AX in the carry flag.
#define BIT \
	MOVQ    ROW, CX        \
	SHRQ    $3, CX         \
	MOVBLZX (AX)(CX*1), AX \
	MOVL    ROW, CX        \
	ANDL    $7, CX         \
	BTL     CX, AX

// LOCATE sets AX to the row's text and BX to its size. The engine's offsets are not trusted.
#define LOCATE \
	MOVQ VALUE(values_offsets), CX \
	MOVL (CX)(ROW*4), AX           \
	MOVL 4(CX)(ROW*4), BX          \
	CMPQ BX, VALUE(values_data+8)  \
	JHI  done                      \
	SUBQ AX, BX                    \
	JCS  done                      \
	ADDQ VALUE(values_data), AX    \
	LEAQ (AT)(BX*1), CX            \
	CMPQ CX, LIMIT                 \
	JGT  done

// COPY copies BX bytes from AX, and up to 32 more.
#define COPY(to, again) \
	XORL    CX, CX         \
again:                     \
	VMOVDQU (AX)(CX*1), Y0 \
	VMOVDQU Y0, to(CX*1)   \
	ADDQ    $32, CX        \
	CMPQ    CX, BX         \
	JLT     again

// func printUsual(dst []byte, steps []step, replyRow, inputRow int) (size, left int)
TEXT ·printUsual(SB), NOSPLIT, $0-80
	MOVQ dst_base+0(FP), OUT
	MOVQ dst_cap+16(FP), LIMIT
	LEAQ -64(OUT)(LIMIT*1), LIMIT
	ADDQ dst_len+8(FP), OUT
	MOVQ steps_base+24(FP), STEP
	MOVQ steps_len+32(FP), LEFT
	MOVQ replyRow+48(FP), R12
	MOVQ inputRow+56(FP), R13
	TESTQ LEFT, LEFT
	JEQ  done

step:
	MOVQ    R12, ROW
	CMPB    step_fromInput(STEP), $0
	CMOVQNE R13, ROW
	MOVQ    step_text(STEP), AX
	MOVQ    (step_text+8)(STEP), BX
	LEAQ    (OUT)(BX*1), AT
	CMPQ    AT, LIMIT
	JGT     done
	COPY((OUT), text)
	MOVQ    VALUE(values_validity), AX
	TESTQ   AX, AX
	JNE     mayBeNull

value:
	MOVBLZX VALUE(values_kind), DX
	CMPL    DX, $const_plainText
	JNE     other
	LOCATE
	COPY(1(AT), plain)

quote:
	MOVB $'"', (AT)
	MOVB $'"', 1(AT)(BX*1)
	LEAQ 2(AT)(BX*1), OUT

next:
	ADDQ $step__size, STEP
	DECQ LEFT
	JNE  step

done:
	VZEROUPPER
	SUBQ dst_base+0(FP), OUT
	MOVQ OUT, size+64(FP)
	MOVQ LEFT, left+72(FP)
	RET

mayBeNull:
	BIT
	JCS  value
	CMPB step_absent(STEP), $const_printNull
	JNE  done
	MOVQ constants<>+56(SB), AX
	MOVQ AX, (AT)
	LEAQ 4(AT), OUT
	JMP  next

other:
	CMPL DX, $const_excerpts
	JEQ  excerpt
	CMPL DX, $const_integers
	JEQ  integer
	CMPL DX, $const_floats
	JEQ  float
	CMPL DX, $const_booleans
	JEQ  boolean
	CMPL DX, $const_markedText
	JEQ  marked
	CMPL DX, $const_jsonText
	JEQ  json
	CMPL DX, $const_noValue
	JNE  done
	MOVQ AT, OUT
	JMP  next

	// The input has left the cache while the engine worked, so the text of a later row is fetched now.
excerpt:
	ADDQ       ROW, ROW
	LEAQ       16(ROW), AX
	CMPQ       AX, VALUE(values_offsets+8)
	CMOVQCC    ROW, AX
	MOVQ       VALUE(values_offsets), CX
	MOVL       (CX)(AX*4), AX
	ADDQ       VALUE(values_data), AX
	PREFETCHT0 (AX)
	PREFETCHT0 31(AX)

json:
	LOCATE
	COPY((AT), verbatim)
	LEAQ (AT)(BX*1), OUT
	JMP  next

marked:
	LOCATE
	VPBROADCASTB constants<>+64(SB), Y3
	VPBROADCASTB constants<>+65(SB), Y4
	VPBROADCASTB constants<>+66(SB), Y5
	XORL         CX, CX

unescaped:
	VMOVDQU   (AX)(CX*1), Y0
	VMOVDQU   Y0, 1(AT)(CX*1)
	VPMAXUB   Y0, Y3, Y1
	VPCMPEQB  Y1, Y3, Y1
	VPCMPEQB  Y0, Y4, Y2
	VPCMPEQB  Y0, Y5, Y0
	VPOR      Y1, Y2, Y1
	VPOR      Y1, Y0, Y0
	VPMOVMSKB Y0, DX
	TZCNTL    DX, DX
	LEAQ      (CX)(DX*1), CX
	CMPQ      CX, BX
	JGE       quote
	CMPL      DX, $32
	JEQ       unescaped
	JMP       done

boolean:
	MOVQ  VALUE(values_data), AX
	BIT
	SBBQ  AX, AX
	LEAQ  5(AT)(AX*1), OUT
	MOVQ  constants<>+40(SB), CX
	CMOVQCS constants<>+48(SB), CX
	MOVQ  CX, (AT)
	JMP   next

float:
	MOVQ       VALUE(values_floats), AX
	VMOVSD     (AX)(ROW*8), X0
	VCVTTSD2SIQ X0, AX
	VCVTSI2SDQ AX, X0, X1
	VMOVQ      X0, CX
	VMOVQ      X1, DX
	CMPQ       CX, DX
	JNE        done
	MOVQ       AX, CX
	SHRQ       $53, CX
	JEQ        digits
	JMP        done

integer:
	MOVQ VALUE(values_integers), AX
	MOVQ (AX)(ROW*8), AX

digits:
	XORL R14, R14
	CMPQ AX, $100000000
	JCS  first
	CMPQ AX, constants<>+24(SB)
	JCC  done
	MOVQ AX, BX
	MULQ constants<>+32(SB)
	SHRQ $26, DX
	MOVQ DX, R15
	IMUL3Q $100000000, DX, DX
	MOVQ BX, AX
	SUBQ DX, AX
	SPREAD
	ORQ  constants<>+16(SB), AX
	MOVQ AX, BX
	MOVQ R15, AX
	MOVL $8, R14

	// AX is the first digits, and R14 more are ready in BX.
first:
	SPREAD
	MOVQ   AX, CX
	BTSQ   $56, CX
	TZCNTQ CX, CX
	ANDL   $56, CX
	ORQ    constants<>+16(SB), AX
	SHRXQ  CX, AX, AX
	MOVQ   AX, (AT)
	SHRL   $3, CX
	SUBQ   CX, AT
	MOVQ   BX, 8(AT)
	LEAQ   8(AT)(R14*1), OUT
	JMP    next
