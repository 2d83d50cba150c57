/* A blob of version 2, which holds a packed model. docs/blob-format.md specifies every field. */
#ifndef FLASHFOREST_PACKED_H
#define FLASHFOREST_PACKED_H

#include "flashforest_blob.h"

/* `nodes`: what a node compares, and then three bits. */
#define FLASHFOREST_PACKED_OPERAND 3u
#define FLASHFOREST_PACKED_FEATURE 0u
#define FLASHFOREST_PACKED_RANK 1u
#define FLASHFOREST_PACKED_KEY 2u
#define FLASHFOREST_PACKED_OUTCOME 3u
#define FLASHFOREST_PACKED_NAN_SIDE 4u
#define FLASHFOREST_PACKED_LONG_SELECTOR 8u
#define FLASHFOREST_PACKED_LONG_STEP 16u

/* `leaves`. */
#define FLASHFOREST_PACKED_SCALAR 0u
#define FLASHFOREST_PACKED_SHORT_VOTE 1u
#define FLASHFOREST_PACKED_SPARSE 2u
#define FLASHFOREST_PACKED_ROW 3u
#define FLASHFOREST_PACKED_WIDE 4u

/* `link`. */
#define FLASHFOREST_PACKED_IDENTITY 0u
#define FLASHFOREST_PACKED_LOGISTIC 1u
#define FLASHFOREST_PACKED_SOFTMAX 2u
#define FLASHFOREST_PACKED_EXP 3u
#define FLASHFOREST_PACKED_ISOLATION 4u

/* The bits of `flags`. */
#define FLASHFOREST_PACKED_NAN_IS_LOW 1u
#define FLASHFOREST_PACKED_HALVES 2u
#define FLASHFOREST_PACKED_VOTES 4u
#define FLASHFOREST_PACKED_STOPS 8u
#define FLASHFOREST_PACKED_KNOWN_VOTES 16u

#define FLASHFOREST_PACKED_LEAF 0x80u
#define FLASHFOREST_PACKED_LIST 0x80000000u
#define FLASHFOREST_PACKED_REGION_BYTES 3u

/* The sections that follow the header, in their order. */
enum {
    FLASHFOREST_PACKED_TOTALS,
    FLASHFOREST_PACKED_WEIGHTS,
    FLASHFOREST_PACKED_ROOTS,
    FLASHFOREST_PACKED_FRONTS,
    FLASHFOREST_PACKED_NAN_FEATURES,
    FLASHFOREST_PACKED_LISTS,
    FLASHFOREST_PACKED_TABLE,
    FLASHFOREST_PACKED_THRESHOLDS,
    FLASHFOREST_PACKED_RECORDS,
    FLASHFOREST_PACKED_MARKS,
    FLASHFOREST_PACKED_APPENDIX,
    FLASHFOREST_PACKED_SECTIONS
};

typedef uint16_t FLASHFOREST_MAY_ALIAS flashforest_packed_half;
typedef uint32_t FLASHFOREST_MAY_ALIAS flashforest_packed_word;

/* A blob is only aligned for 32 bits. */
typedef struct FLASHFOREST_MAY_ALIAS {
    uint32_t low, high;
} flashforest_packed_long;

typedef struct FLASHFOREST_MAY_ALIAS {
    flashforest_packed_long start;
    uint32_t trees;
    uint16_t score;
    int16_t exponent;
} flashforest_packed_total;

typedef struct FLASHFOREST_MAY_ALIAS {
    flashforest_blob_start start;
    uint8_t nodes, leaves, link, flags;
    uint8_t head_bytes, item_bytes, index_bytes, follow_bits;
    uint8_t value_bits, shift;
    uint16_t operand_count;
    uint32_t total_count, tree_count, row_count, unit, margin;
    flashforest_packed_long lowest, cut, mass;
    /* Of each section, in 32-bit words. */
    uint32_t sizes[FLASHFOREST_PACKED_SECTIONS];
} flashforest_packed_header;

typedef struct {
    /* NULL for the model that is built in. */
    const flashforest_packed_header *header;
    const void *sections[FLASHFOREST_PACKED_SECTIONS];
} flashforest_packed_forest;

#define FLASHFOREST_PACKED_BYTES(forest, name) \
    ((const uint8_t *)(forest)->sections[FLASHFOREST_PACKED_##name])
#define FLASHFOREST_PACKED_WORDS(forest, name) \
    ((const flashforest_packed_word *)(forest)->sections[FLASHFOREST_PACKED_##name])
#define FLASHFOREST_PACKED_SIZE(forest, name) \
    ((size_t)(forest)->header->sizes[FLASHFOREST_PACKED_##name])
#define FLASHFOREST_PACKED_HAS(forest, flag) \
    (((forest)->header->flags & FLASHFOREST_PACKED_##flag) != 0u)

FLASHFOREST_INLINE uint64_t flashforest_packed_value(const flashforest_packed_long *number)
{
    return ((uint64_t)number->high << 32) | number->low;
}

FLASHFOREST_INLINE const flashforest_packed_total *
flashforest_packed_totals(const flashforest_packed_forest *forest)
{
    return (const flashforest_packed_total *)forest->sections[FLASHFOREST_PACKED_TOTALS];
}

/* The bytes of one row of the table. */
FLASHFOREST_INLINE size_t flashforest_packed_row_bytes(const flashforest_packed_header *header)
{
    return (((size_t)header->total_count * header->value_bits) + 7u) / 8u;
}

#endif
