/* Turns integer totals into floats, and applies link functions, without the maths library. */
#ifndef FLASHFOREST_MATH_H
#define FLASHFOREST_MATH_H

#include "flashforest.h"

/* The float nearest to size * 2^exponent, with the sign bit `sign`. It must not overflow. */
FLASHFOREST_INLINE float flashforest_compose(uint32_t sign, uint32_t size, int exponent)
{
    int field = exponent + 157;
    if (size == 0) {
        return 0.0f;
    }
    for (; size < 0x80000000u; size <<= 1) {
        field--;
    }
    for (; field < 0; size >>= 1) {
        field++;
    }
    /* The leading bit, and any carry out of the rounding, add to the exponent field. */
    return flashforest_float_of(sign + ((uint32_t)field << 23) + (((size >> 7) + 1u) >> 1));
}

/* total * 2^exponent. */
FLASHFOREST_INLINE float flashforest_scale32(int32_t total, int exponent)
{
#if defined(__ARM_FP) || defined(__riscv_flen)
    if (exponent > -127 && exponent < 128) {
        return (float)total * flashforest_float_of((uint32_t)(exponent + 127) << 23);
    }
#endif
    return flashforest_compose((uint32_t)total & 0x80000000u,
                               total < 0 ? 0u - (uint32_t)total : (uint32_t)total, exponent);
}

FLASHFOREST_INLINE float flashforest_scale64(int64_t total, int exponent)
{
    uint64_t size = total < 0 ? 0u - (uint64_t)total : (uint64_t)total;
    for (; size >> 32 != 0; size >>= 4) {
        exponent += 4;
    }
    return flashforest_compose(total < 0 ? 0x80000000u : 0u, (uint32_t)size, exponent);
}

/* e^x, within 2e-7 of its size. */
FLASHFOREST_NOINLINE float flashforest_exp(float x)
{
    int twos;
    float sum = 1.0f / 5040.0f;
    x = x < -105.0f ? -105.0f : x > 89.0f ? 89.0f : x;
    twos = (int)(x * 1.442695f + 200.5f) - 200;
    /* ln 2 comes in two parts, the first so short that its multiples are exact. */
    x = (x - (float)twos * 0.693359375f) + (float)twos * 2.1219444e-4f;
    sum = sum * x + 1.0f / 720.0f;
    sum = sum * x + 1.0f / 120.0f;
    sum = sum * x + 1.0f / 24.0f;
    sum = sum * x + 1.0f / 6.0f;
    sum = sum * x + 0.5f;
    sum = (sum * x + 1.0f) * x + 1.0f;
    /* 2^twos may not be a float, but each half of it is. */
    sum *= flashforest_float_of((uint32_t)(127 + twos / 2) << 23);
    return sum * flashforest_float_of((uint32_t)(127 + twos - twos / 2) << 23);
}

FLASHFOREST_INLINE float flashforest_logistic(float x)
{
    return 1.0f / (1.0f + flashforest_exp(-x));
}

/* Replaces scores, of which the highest is 0, with probabilities. */
FLASHFOREST_INLINE void flashforest_softmax(float *scores, size_t count)
{
    /* An integer sum loses nothing, however many classes there are. */
    int64_t total = 0;
    float share;
    size_t i;
    for (i = 0; i < count; i++) {
        scores[i] = flashforest_exp(scores[i]);
        total += (uint32_t)(scores[i] * 2147483648.0f);
    }
    share = 1.0f / flashforest_scale64(total, -31);
    for (i = 0; i < count; i++) {
        scores[i] *= share;
    }
}

#endif
