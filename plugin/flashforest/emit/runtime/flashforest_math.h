/* Turns integer totals into floats, and applies link functions, with no floating-point routine.
 *
 * The source that includes this may define FLASHFOREST_RESULTS as the most totals or classes that
 * one call converts. `report` needs that for its bound on cycles.
 */
#ifndef FLASHFOREST_MATH_H
#define FLASHFOREST_MATH_H

#include "flashforest.h"

#if defined(FLASHFOREST_RESULTS)
#define FLASHFOREST_FOR_EACH_RESULT(n) FLASHFOREST_AT_MOST((n) * (long)FLASHFOREST_RESULTS)
#else
#define FLASHFOREST_FOR_EACH_RESULT(n) (void)0
#endif

#if defined(__ARM_FP) || defined(__riscv_flen)
#define FLASHFOREST_HAS_FPU 1
#else
#define FLASHFOREST_HAS_FPU 0
#endif

#define FLASHFOREST_INFINITY 0x7F800000u
/* The exponent field of a float is this much more than the power of two of its 31-bit mantissa. */
#define FLASHFOREST_BIAS 157

/* The float nearest to size * 2^exponent, with the sign bit `sign`. */
FLASHFOREST_INLINE float flashforest_compose(uint32_t sign, uint32_t size, int exponent)
{
    uint32_t bits = 0u;

    if (size != 0u) {
        int field = exponent + FLASHFOREST_BIAS;

        while (size < FLASHFOREST_SIGN) {
            FLASHFOREST_FOR_EACH_RESULT(3 * 31);
            size <<= 1;
            field--;
        }
        if ((exponent < -126) && (field < 0)) {
            size = (field > -32) ? (size >> -field) : 0u;
            field = 0;
        }
        /* The leading bit, and any carry out of the rounding, add to the exponent field. */
        bits = sign + ((uint32_t)field << 23) + (((size >> 7) + 1u) >> 1);
    }
    return flashforest_float_of(bits);
}

/* total * 2^exponent. */
FLASHFOREST_ROUTINE float flashforest_scale32(int32_t total, int exponent)
{
#if FLASHFOREST_HAS_FPU
    if ((exponent > -127) && (exponent < 128)) {
        return (float)total * flashforest_float_of((uint32_t)(exponent + 127) << 23);
    }
#endif
    /* This keeps the compiler from starting on it inside the loop that adds the total up. */
    FLASHFOREST_OPAQUE(total);
    return flashforest_compose((uint32_t)total & FLASHFOREST_SIGN,
                               (total < 0) ? (0u - (uint32_t)total) : (uint32_t)total, exponent);
}

FLASHFOREST_ROUTINE float flashforest_scale64(int64_t total, int exponent)
{
    while (total != (int32_t)total) {
        FLASHFOREST_FOR_EACH_RESULT(2 * 8);
        total >>= 4;
        exponent += 4;
    }
    return flashforest_scale32((int32_t)total, exponent);
}

/* A float's size, as 31 bits whose power of two its exponent field gives. */
FLASHFOREST_INLINE uint32_t flashforest_mantissa(uint32_t bits)
{
    const uint32_t shifted = bits << 8;

    return ((bits & FLASHFOREST_INFINITY) != 0u) ? ((shifted | FLASHFOREST_SIGN) >> 1) : shifted;
}

FLASHFOREST_INLINE int flashforest_field(uint32_t bits)
{
    return (int)(uint8_t)(bits >> 23);
}

FLASHFOREST_INLINE uint32_t flashforest_shifted_down(uint32_t value, int places)
{
    return (places < 32) ? (value >> places) : 0u;
}

FLASHFOREST_ROUTINE float flashforest_add(float first, float second)
{
#if FLASHFOREST_HAS_FPU
    return first + second;
#else
    const uint32_t one = flashforest_bits_of(&first), other = flashforest_bits_of(&second);
    const uint32_t large = ((one << 1) > (other << 1)) ? one : other, small = one ^ other ^ large;
    const int field = flashforest_field(large);
    uint32_t part = flashforest_shifted_down(flashforest_mantissa(small),
                                             field - flashforest_field(small));

    part = ((one ^ other) >= FLASHFOREST_SIGN) ? (0u - part) : part;
    return flashforest_compose(large & FLASHFOREST_SIGN, flashforest_mantissa(large) + part,
                               field - FLASHFOREST_BIAS);
#endif
}

/* The upper half of a product. */
FLASHFOREST_ROUTINE uint32_t flashforest_times(uint32_t a, uint32_t b)
{
#if defined(__thumb__) && !defined(__thumb2__)
    /* The compiler's routine for the whole product is larger and slower. */
    const uint32_t low = (((a & 0xFFFFu) * (b & 0xFFFFu)) >> 16) + ((a >> 16) * (b & 0xFFFFu));
    const uint32_t middle = (low & 0xFFFFu) + ((a & 0xFFFFu) * (b >> 16));

    return ((a >> 16) * (b >> 16)) + (low >> 16) + (middle >> 16);
#else
    return (uint32_t)(((uint64_t)a * b) >> 32);
#endif
}

/* 2^60 / divisor, for a divisor above 2^28 and at most 2^31. */
FLASHFOREST_ROUTINE uint32_t flashforest_reciprocal(uint32_t divisor)
{
    uint32_t rest = (uint32_t)1 << 28, quotient = 0u;
    uint_fast8_t bit;

    for (bit = 32u; bit != 0u; bit--) {
        FLASHFOREST_FOR_EACH_RESULT(32);
        rest <<= 1;
        quotient <<= 1;
        if (rest >= divisor) {
            rest -= divisor;
            quotient++;
        }
    }
    return quotient;
}

/* The series for e^-x is scaled by this, so that each of its ten coefficients is whole. */
#define FLASHFOREST_LAST_COEFFICIENT 5917u
#define FLASHFOREST_ONE (FLASHFOREST_LAST_COEFFICIENT * 362880u)

/* e^-|x| is weight / FLASHFOREST_ONE / 2^halvings, within 5e-8 of its size up to |x| = 128. */
typedef struct {
    uint32_t weight;
    int halvings;
} flashforest_decay;

FLASHFOREST_NOINLINE void flashforest_decay_of(float x, flashforest_decay *decay)
{
    const uint32_t ln2 = 0xB17217F8u;   /* times 2^32 */
    const uint32_t under_log2e = 23636u; /* times 2^14 */
    const uint32_t bits = flashforest_bits_of(&x);
    const int places = FLASHFOREST_BIAS - 24 - flashforest_field(bits);
    /* |x| times 2^24. */
    const uint32_t size = (places < 0) ? FLASHFOREST_SIGN
                                       : flashforest_shifted_down(flashforest_mantissa(bits), places);
    const uint32_t halvings = ((size >> 16) * under_log2e) >> 22;
    const uint32_t rest = (size << 8) - (halvings * ln2);
    uint32_t coefficient = FLASHFOREST_LAST_COEFFICIENT, sum = coefficient;
    uint_fast8_t term;

    for (term = 9u; term != 0u; term--) {
        FLASHFOREST_FOR_EACH_RESULT(2 * 9);
        coefficient *= term;
        sum = coefficient - flashforest_times(sum, rest);
    }
    decay->weight = sum;
    decay->halvings = (int)halvings;
}

/* The weight in halves, so that two can be added. */
FLASHFOREST_INLINE uint32_t flashforest_half_weight(const flashforest_decay *decay, int halvings)
{
    return flashforest_shifted_down(decay->weight >> 1, decay->halvings + halvings);
}

/* weight / whole / 2^halvings, given the reciprocal of half of the whole. */
FLASHFOREST_INLINE float flashforest_share(uint32_t weight, uint32_t reciprocal, int halvings)
{
    return flashforest_scale32((int32_t)flashforest_times(weight, reciprocal), -29 - halvings);
}

FLASHFOREST_ROUTINE float flashforest_exp(float x)
{
    const uint32_t bits = flashforest_bits_of(&x), largest = 0x42B17217u; /* 88.72283 */
    flashforest_decay decay;
    uint32_t whole = FLASHFOREST_ONE;

    if ((bits > largest) && (bits < FLASHFOREST_SIGN)) {
        return flashforest_float_of(FLASHFOREST_INFINITY);
    }
    flashforest_decay_of(x, &decay);
    if (bits < FLASHFOREST_SIGN) {
        whole = decay.weight;
        decay.weight = FLASHFOREST_ONE;
        decay.halvings = -decay.halvings;
    }
    return flashforest_share(decay.weight, flashforest_reciprocal(whole >> 1), decay.halvings);
}

FLASHFOREST_ROUTINE float flashforest_logistic(float x)
{
    flashforest_decay decay;
    uint32_t reciprocal;

    flashforest_decay_of(x, &decay);
    reciprocal = flashforest_reciprocal((FLASHFOREST_ONE >> 1) + flashforest_half_weight(&decay, 0));
    if (flashforest_bits_of(&x) < FLASHFOREST_SIGN) {
        decay.weight = FLASHFOREST_ONE;
        decay.halvings = 0;
    }
    return flashforest_share(decay.weight, reciprocal, decay.halvings);
}

FLASHFOREST_INLINE float flashforest_negated(float x)
{
    return flashforest_float_of(flashforest_bits_of(&x) ^ FLASHFOREST_SIGN);
}

/* The sum of softmax's weights is 2 * half * 2^halvings. Start it at zero. */
typedef struct {
    uint32_t half;
    int halvings;
} flashforest_weights;

/* Adds the weight of a class whose score is `gap` below the highest. */
FLASHFOREST_INLINE void flashforest_weigh(flashforest_weights *sum, float gap)
{
    flashforest_decay decay;

    flashforest_decay_of(gap, &decay);
    sum->half += flashforest_half_weight(&decay, sum->halvings);
    if (sum->half >= FLASHFOREST_SIGN) {
        sum->half >>= 1;
        sum->halvings++;
    }
}

FLASHFOREST_INLINE float flashforest_softmax(float gap, uint32_t reciprocal, int halvings)
{
    flashforest_decay decay;

    flashforest_decay_of(gap, &decay);
    return flashforest_share(decay.weight, reciprocal, decay.halvings + halvings);
}

#endif
