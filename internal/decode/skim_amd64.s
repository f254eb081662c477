//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define BASE   SI
#define MARKS   R8
#define ROW     DI
#define PASSED  BX  // the lead of the last whole member
#define END     AX  // where that member ends
#define LEAD    DX
#define START   R9  // of the member's value
#define AT      CX
#define KIND    R10
#define KEYS    R11
#define OPEN    R12 // a 1, then a bit for each open container, set for an object

// STRING moves AT from an opening quote past the closing one.
#define STRING(again, found) \
	INCQ   AT                    \
again:                           \
	MOVL   AT, R13               \
	SHRL   $3, R13               \
	MOVL   AT, R14               \
	ANDL   $7, R14               \
	SHRXQ  R14, (MARKS)(R13*1), R13 \
	TZCNTQ R13, R13              \
	JCC    found                 \
	ADDQ   $56, AT               \
	JMP    again                 \
found:                           \
	LEAQ   1(AT)(R13*1), AT      \
	CMPB   -1(BASE)(AT*1), $'"' \
	JNE    done

// DIGITS moves AT past a run of digits, as digitRun counts them.
#define DIGITS(again) \
again:                          \
	MOVQ   (BASE)(AT*1), R13   \
	MOVQ   R13, R14             \
	ADDQ   digits<>+0(SB), R13  \
	SUBQ   digits<>+8(SB), R14  \
	ORQ    R14, R13             \
	ANDQ   digits<>+16(SB), R13 \
	TZCNTQ R13, R13             \
	SHRL   $3, R13              \
	ADDQ   R13, AT              \
	CMPL   R13, $8              \
	JEQ    again

DATA digits<>+0(SB)/8, $0x4646464646464646
DATA digits<>+8(SB)/8, $0x3030303030303030
DATA digits<>+16(SB)/8, $0x8080808080808080
GLOBL digits<>(SB), RODATA|NOPTR, $24

// func skim(text, marks unsafe.Pointer, row *span, recent *[leadBuckets]*lead, previous *lead, i int) (last *lead, end int, keys tally)
TEXT ·skim(SB), NOSPLIT, $0-72
	MOVQ text+0(FP), BASE
	MOVQ marks+8(FP), MARKS
	MOVQ row+16(FP), ROW
	MOVQ previous+32(FP), PASSED
	MOVQ i+40(FP), END
	XORL KEYS, KEYS
	MOVL $1, OPEN

	PCALIGN $64

member:
	PREFETCHT1 const_window(BASE)(END*1) // for the marks of the next window
	MOVQ    lead_next(PASSED), LEAD
	VMOVDQU (BASE)(END*1), Y0
	VPXOR   lead_words(LEAD), Y0, Y0
	VPTEST  lead_masks(LEAD), Y0
	JNE     unexpected
	MOVQ    lead_size(LEAD), START
	ADDQ    END, START

matched:
	CMPB    lead_skim(LEAD), $const_skimShort
	JNE     longLead

value:
	MOVQ    START, AT

item:
	MOVBLZX (BASE)(AT*1), R15
	CMPL    R15, $'"'
	JNE     notString
	STRING(stringOn, stringEnds)
	MOVL    $const_plainString, KIND

itemEnds:
	CMPQ OPEN, $1
	JNE  inContainer
	MOVQ lead_slot(LEAD), R13
	MOVQ AT, END
	MOVQ LEAD, PASSED
	ADDQ lead_tally(LEAD), KEYS
	TESTQ R13, R13
	JMI  member
	SUBL START, AT
	SHLL $4, AT
	ORL  KIND, AT
	SHLQ $32, AT
	ORQ  START, AT
	MOVQ AT, (ROW)(R13*8)
	JMP  member

notString:
	LEAL -'0'(R15), R13
	CMPL R13, $9
	JHI  notDigit

number:
	LEAQ    1(AT), KIND
	DIGITS(whole)
	CMPL    R15, $'0'
	JNE     wholeEnds
	CMPQ    AT, KIND
	JNE     done

wholeEnds:
	MOVL    $const_integer, KIND
	MOVBLZX (BASE)(AT*1), R15
	CMPL    R15, $','
	JEQ     itemEnds
	CMPL    R15, $'.'
	JNE     numberEnds
	INCQ    AT
	MOVQ    AT, KIND
	DIGITS(fraction)
	CMPQ    AT, KIND
	JEQ     done
	MOVL    $const_otherNumber, KIND
	MOVBLZX (BASE)(AT*1), R15

numberEnds:
	ORL  $0x20, R15
	CMPL R15, $'e'
	JNE  itemEnds
	JMP  done

notDigit:
	CMPL R15, $'['
	JEQ  array
	CMPL R15, $'{'
	JEQ  object
	MOVL (BASE)(AT*1), R13
	CMPL R15, $'-'
	JEQ  negative
	ADDQ $4, AT
	MOVL $const_literalTrue, KIND
	CMPL R13, $const_trueWord
	JEQ  itemEnds
	MOVL $const_null, KIND
	CMPL R13, $const_nullWord
	JEQ  itemEnds
	CMPL R13, $(const_falseWord&0xffffffff)
	JNE  done
	INCQ AT
	MOVL $const_literalFalse, KIND
	CMPB -1(BASE)(AT*1), $'e'
	JEQ  itemEnds
	JMP  done

negative:
	INCQ    AT
	MOVBLZX (BASE)(AT*1), R15
	LEAL    -'0'(R15), R13
	CMPL    R13, $9
	JLS     number
	JMP     done

array:
	INCQ AT
	ADDQ OPEN, OPEN
	JCS  done
	CMPB (BASE)(AT*1), $']'
	JNE  item

closes:
	INCQ AT
	SHRQ $1, OPEN
	MOVL $const_plainContainer, KIND
	JMP  itemEnds

object:
	INCQ AT
	ADDQ OPEN, OPEN
	JCS  done
	INCQ OPEN
	CMPB (BASE)(AT*1), $'}'
	JEQ  closes

key:
	CMPB (BASE)(AT*1), $'"'
	JNE  done
	STRING(keyOn, keyEnds)
	INCQ AT
	CMPB -1(BASE)(AT*1), $':'
	JEQ  item
	JMP  done

inContainer:
	MOVBLZX (BASE)(AT*1), R15
	TESTB   $1, OPEN
	JEQ     inArray
	CMPL    R15, $'}'
	JEQ     closes
	INCQ    AT
	CMPL    R15, $','
	JEQ     key
	JMP     done

inArray:
	CMPL R15, $']'
	JEQ  closes
	INCQ AT
	CMPL R15, $','
	JEQ  item
	JMP  done

unexpected:
	CMPB (BASE)(END*1), $'}'
	JEQ  done
	MOVQ recent+24(FP), LEAD
	TESTQ LEAD, LEAD
	JEQ  done

	// The key's end, then its sketch.
	LEAQ   3(END), AT
	MOVL   AT, R13
	SHRL   $3, R13
	MOVL   AT, R14
	ANDL   $7, R14
	SHRXQ  R14, (MARKS)(R13*1), R13
	BTSQ   $56, R13
	TZCNTQ R13, R13
	LEAQ   2(AT)(R13*1), START
	LEAQ   -8(AT)(R13*1), AT
	XORL   R13, R13
	MOVQ   END, R14
	SUBQ   AT, R14
	CMOVQLT R13, R14
	ADDQ   R14, AT
	SHLL   $3, R14
	LEAQ   8(END), R13
	CMPQ   R13, AT
	CMOVQGT AT, R13
	MOVQ   (BASE)(R13*1), R13
	LEAQ   (R13)(R13*2), R13
	MOVQ   (BASE)(AT*1), AT
	LEAQ   (AT)(AT*8), AT
	ADDQ   (BASE)(END*1), R13
	ADDQ   R13, AT
	SHLXQ  R14, AT, AT
	MOVQ   $const_sketchFactor, R13
	IMULQ  R13, AT
	SHRQ   $(64-const_leadBucketBits), AT

	MOVQ    (LEAD)(AT*8), LEAD
	TESTQ   LEAD, LEAD
	JEQ     done
	VMOVDQU (BASE)(END*1), Y0
	VPXOR   lead_words(LEAD), Y0, Y0
	VPTEST  lead_masks(LEAD), Y0
	JNE     done
	CMPQ    lead_tally(PASSED), $0 // only before the first member
	SETEQ   R13
	CMPB    R13, lead_opens(LEAD)
	JNE     done

	// START is right unless a space follows the colon. If it is, the value need not wait for the table.
	MOVQ lead_size(LEAD), R13
	ADDQ END, R13
	CMPQ R13, START
	JEQ  matched
	MOVQ R13, START
	JMP  matched

longLead:
	CMPB    lead_skim(LEAD), $const_skimLong
	JNE     done
	VMOVDQU -32(BASE)(START*1), Y0
	VPXOR   lead_tail(LEAD), Y0, Y0
	VPTEST  Y0, Y0
	JEQ     value

done:
	VZEROUPPER
	MOVQ PASSED, last+48(FP)
	MOVQ END, end+56(FP)
	MOVQ KEYS, keys+64(FP)
	RET
