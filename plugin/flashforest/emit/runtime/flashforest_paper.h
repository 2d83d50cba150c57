/* The node array of Beaurivage, Ahmed Ouameur and Domingue (2025), built in or in a blob. */
#ifndef FLASHFOREST_PAPER_H
#define FLASHFOREST_PAPER_H

#include "flashforest.h"

/* The bits of a node's idx. */
#define FLASHFOREST_PAPER_LEFT_IS_LEAF 0x80000000u
#define FLASHFOREST_PAPER_RIGHT_IS_LEAF 0x40000000u
#define FLASHFOREST_PAPER_NAN_GOES_LEFT 0x20000000u
#define FLASHFOREST_PAPER_FEATURE 0x1FFFFFFFu

/* The bits of a forest's flags. */
#define FLASHFOREST_PAPER_NARROW 1u       /* children have 16 bits */
#define FLASHFOREST_PAPER_HAS_NAN_LEFT 2u /* some node sends NaN left */
#define FLASHFOREST_PAPER_DOUBLE_SUM 4u   /* a float would lose too much of the sum */
#define FLASHFOREST_PAPER_IN_ROM 8u       /* built in, and in flash; no blob has this */

typedef union FLASHFOREST_MAY_ALIAS {
    uint32_t bits;
    int32_t whole;
    float value;
} flashforest_paper_word;

/* A child is a node's place in the array, or a leaf: a class, a row of shares or a value. */
typedef struct FLASHFOREST_MAY_ALIAS {
    flashforest_paper_word left, right, split;
    uint32_t idx;
} flashforest_paper_node;

typedef struct FLASHFOREST_MAY_ALIAS {
    uint16_t left, right;
    flashforest_paper_word split;
    uint32_t idx;
} flashforest_paper_narrow_node;

typedef uint32_t FLASHFOREST_MAY_ALIAS flashforest_paper_share;

typedef struct {
    /* Node n is the root of tree n. */
    const void *nodes;
    /* Each leaf's class probabilities, times 2^24; NULL where a leaf is one class. */
    const flashforest_paper_share *shares;
    uint32_t tree_count;
    uint32_t flags;
    /* Turns a sum over the trees into a value or a probability. */
    float divisor;
} flashforest_paper_forest;

#if defined(__AVR__)
#define FLASHFOREST_PAPER_READ(forest, item) \
    (((forest)->flags & FLASHFOREST_PAPER_IN_ROM) ? FLASHFOREST_READ(item) : (item))
#else
#define FLASHFOREST_PAPER_READ(forest, item) (item)
#endif

/* The field of node `at`, in whichever of the two forms the forest has. */
#define FLASHFOREST_PAPER_NODE(type, forest, at, field) \
    FLASHFOREST_PAPER_READ(forest, ((const type *)(forest)->nodes)[at].field)
#define FLASHFOREST_PAPER_FIELD(forest, at, narrow_field, field)                           \
    (((forest)->flags & FLASHFOREST_PAPER_NARROW)                                          \
         ? FLASHFOREST_PAPER_NODE(flashforest_paper_narrow_node, forest, at, narrow_field) \
         : FLASHFOREST_PAPER_NODE(flashforest_paper_node, forest, at, field))

#endif
