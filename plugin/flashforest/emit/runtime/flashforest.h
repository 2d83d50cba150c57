/* What the generated sources share. Applications include their model's header instead. */
#ifndef FLASHFOREST_H
#define FLASHFOREST_H

#include <stddef.h>
#include <stdint.h>

#define FLASHFOREST_OUTPUT_FORMAT 1

#if defined(__GNUC__) && defined(__ELF__)
#define FLASHFOREST_SECTION(name) __attribute__((section(name)))
#else
#define FLASHFOREST_SECTION(name)
#endif

/* A table in flash is placed by FLASHFOREST_ROM, and each of its items is read by FLASHFOREST_READ.
 * AVR's flash is an address space of its own. Linker scripts put this section at its start, where a
 * 16-bit pointer reaches. */
#if defined(__AVR__)
#include <avr/pgmspace.h>
#define FLASHFOREST_ROM(symbol) FLASHFOREST_SECTION(".progmem.gcc_flashforest." symbol)
#define FLASHFOREST_READ(item)                                                  \
    (__extension__({                                                            \
        const uint8_t *from_ = (const uint8_t *)&(item);                        \
        union {                                                                 \
            uint8_t byte;                                                       \
            uint16_t half;                                                      \
            uint32_t words[2];                                                  \
            __typeof__(item) value;                                             \
        } read_;                                                                \
        if (sizeof(item) == 1u) {                                               \
            read_.byte = pgm_read_byte(from_);                                  \
        } else if (sizeof(item) == 2u) {                                        \
            read_.half = pgm_read_word(from_);                                  \
        } else {                                                                \
            read_.words[0] = pgm_read_dword(from_);                             \
            read_.words[1] = sizeof(item) > 4u ? pgm_read_dword(from_ + 4) : 0; \
        }                                                                       \
        read_.value;                                                            \
    }))
#else
#if defined(__IMXRT1062__) /* Teensy 4's linker script copies .rodata to RAM. */
#define FLASHFOREST_ROM(symbol) FLASHFOREST_SECTION(".progmem." symbol)
#else
#define FLASHFOREST_ROM(symbol) FLASHFOREST_SECTION(".rodata." symbol)
#endif
#define FLASHFOREST_READ(item) (item)
#endif

/* A blob arrives as bytes, and is read in place through wider types. */
#if defined(__GNUC__)
#define FLASHFOREST_MAY_ALIAS __attribute__((may_alias))
#else
#define FLASHFOREST_MAY_ALIAS
#endif

/* Define FLASHFOREST_NO_ASSEMBLY for plain C in every layout. */
#if defined(__GNUC__) && !defined(FLASHFOREST_NO_ASSEMBLY)
#define FLASHFOREST_ASSEMBLY 1
#else
#define FLASHFOREST_ASSEMBLY 0
#endif

#if defined(__GNUC__)
#define FLASHFOREST_INLINE static inline __attribute__((always_inline, unused))
#define FLASHFOREST_NOINLINE static __attribute__((noinline, unused))
#define FLASHFOREST_ROUTINE static __attribute__((unused))
#define FLASHFOREST_LIKELY(condition) __builtin_expect(condition, 1)
#else
#define FLASHFOREST_INLINE static inline
#define FLASHFOREST_NOINLINE static inline
#define FLASHFOREST_ROUTINE static inline
#define FLASHFOREST_LIKELY(condition) (condition)
#endif

#if FLASHFOREST_ASSEMBLY
/* Stops a short loop from becoming a call of memset or memcpy, which would cost far more flash. */
#define FLASHFOREST_KEEP_LOOP() __asm__ volatile("")
/* Keeps a value in its register, where the compiler would otherwise work it out again and again. */
#define FLASHFOREST_OPAQUE(value) __asm__ volatile("" : "+r"(value))
#else
#define FLASHFOREST_KEEP_LOOP() (void)0
#define FLASHFOREST_OPAQUE(value) (void)0
#endif

/* For the bound on cycles that `report` proves. Each is a label, and makes no code. */
#if FLASHFOREST_ASSEMBLY && defined(__ELF__) && defined(__riscv)
#define FLASHFOREST_NOTE(what, n) \
    __asm__ volatile("flashforest_" what "_%0_%1_%=:" : : "n"((long)(n)), "n"(__LINE__))
#elif FLASHFOREST_ASSEMBLY && defined(__ELF__)
#define FLASHFOREST_NOTE(what, n) \
    __asm__ volatile("flashforest_" what "_%c0_%c1_%=:" : : "n"((long)(n)), "n"(__LINE__))
#else
#define FLASHFOREST_NOTE(what, n) (void)0
#endif
/* One call of a public function passes this point at most n times in all. */
#define FLASHFOREST_AT_MOST(n) FLASHFOREST_NOTE("passes", n)
/* The code here makes at most n unaligned loads in all, in one such call. */
#define FLASHFOREST_UNALIGNED_AT_MOST(n) FLASHFOREST_NOTE("unaligned", n)

/* Which assembly may be used. */
#if FLASHFOREST_ASSEMBLY && defined(__ARM_ARCH_PROFILE) && (__ARM_ARCH_PROFILE == 'M')
#define FLASHFOREST_CORTEX_M 1
#else
#define FLASHFOREST_CORTEX_M 0
#endif

#if FLASHFOREST_CORTEX_M && !defined(__thumb2__)
#define FLASHFOREST_THUMB1 1
#else
#define FLASHFOREST_THUMB1 0
#endif

#if FLASHFOREST_ASSEMBLY && defined(__thumb2__) && defined(__ARM_FEATURE_UNALIGNED) && \
    defined(__ARMEL__)
#define FLASHFOREST_THUMB2_UNALIGNED 1
#else
#define FLASHFOREST_THUMB2_UNALIGNED 0
#endif

#define FLASHFOREST_SIGN 0x80000000u

typedef union {
    float value;
    uint32_t bits;
} flashforest_float;

FLASHFOREST_INLINE uint32_t flashforest_bits_of(const float *value)
{
    flashforest_float number;
    number.value = *value;
    return number.bits;
}

FLASHFOREST_INLINE float flashforest_float_of(uint32_t bits)
{
    flashforest_float number;
    number.bits = bits;
    return number.value;
}

FLASHFOREST_INLINE int flashforest_is_nan(uint32_t bits)
{
    return (uint32_t)(bits << 1) > 0xFF000000u;
}

/* An integer that orders floats as the numbers are ordered. It means nothing for NaN. */
FLASHFOREST_INLINE int32_t flashforest_key_of(uint32_t bits)
{
    return (int32_t)(bits ^ ((0u - (bits >> 31)) >> 1));
}

/* The key below it, with both zeros alike. x > t exactly when this is greater for x than for t, and
 * where t's mantissa ends in zero bits, that many low bits of both can be dropped first. */
FLASHFOREST_INLINE int32_t flashforest_key_below(uint32_t bits)
{
    return (int32_t)(((uint32_t)flashforest_key_of(bits) + (bits >> 31)) - 1u);
}

#endif
