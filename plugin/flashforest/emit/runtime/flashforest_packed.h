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
#define FLASHFOREST_PACKED_NAN_SIDE 4u /* of features */
#define FLASHFOREST_PACKED_HALF_KEY 4u /* of keys */
#define FLASHFOREST_PACKED_LONG_SELECTOR 8u
#define FLASHFOREST_PACKED_LONG_STEP 16u

/* `leaves`. The last three add to totals of 64 bits, and the others to 32. */
#define FLASHFOREST_PACKED_VOTE 0u
#define FLASHFOREST_PACKED_SPARSE 1u
#define FLASHFOREST_PACKED_ROW 2u
#define FLASHFOREST_PACKED_VECTOR 3u
#define FLASHFOREST_PACKED_SCALAR 4u
#define FLASHFOREST_PACKED_WIDE_VECTOR 5u
#define FLASHFOREST_PACKED_WIDE 6u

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

/* Each model defines this, for its own number of totals. */
struct flashforest_packed_sums;

typedef struct flashforest_packed_forest flashforest_packed_forest;

/* The sum of the scalar leaves that a list leads to. Each is 32 bits less `unused_bits`. */
typedef uint64_t (*flashforest_packed_summer)(const flashforest_packed_word *entry,
                                              const flashforest_packed_word *end, const void *tested,
                                              const flashforest_packed_forest *forest,
                                              unsigned unused_bits);

/* Adds the trees that a list enters. With `stops` it may leave some out once a vote is settled.
 * Returns the place of the class if it knows it, and otherwise SIZE_MAX. */
typedef size_t (*flashforest_packed_adder)(const flashforest_packed_forest *forest, const void *tested,
                                           const flashforest_packed_word *entry,
                                           const flashforest_packed_word *end,
                                           struct flashforest_packed_sums *totals, int stops);

struct flashforest_packed_forest {
    /* NULL for the model that is built in. */
    const flashforest_packed_header *header;
    const void *sections[FLASHFOREST_PACKED_SECTIONS];

    /* The rest is worked out once, when the blob is accepted. */
    /* Fills in what the nodes compare, unless that is the features. */
    void (*prepare)(const flashforest_packed_forest *forest, const void *features, void *operands);
    /* For the trees, and for the fronts, whose steps always take two bytes. */
    flashforest_packed_summer sum, front_sum;
    /* With one total for two classes, the first calls the second for a few trees at a time. */
    flashforest_packed_adder add_list, add_run;
    /* Adds a leaf whose head has any of `call_bits`; the others need no call. It returns what is
     * left to add to the total that the head's `place_bits` name. */
    uint32_t (*add)(const uint8_t *at, struct flashforest_packed_sums *totals,
                    const flashforest_packed_forest *forest);
    size_t call_bits, place_bits;
    /* The roots of the fronts, which come after those of the trees. */
    const flashforest_packed_word *fronts;
    uint32_t unit, item_mask, value_mask;
    unsigned unused_bits;
    /* Whether it has scalar leaves and one total. */
    int is_one_sum;
};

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

FLASHFOREST_INLINE int flashforest_packed_has_vectors(const flashforest_packed_header *header)
{
    return (header->leaves == FLASHFOREST_PACKED_VECTOR) || (header->leaves == FLASHFOREST_PACKED_WIDE_VECTOR);
}

/* The bytes of one row of the table. */
FLASHFOREST_INLINE size_t flashforest_packed_row_bytes(const flashforest_packed_header *header)
{
    return (((size_t)header->total_count * header->value_bits) + 7u) / 8u;
}

#endif
