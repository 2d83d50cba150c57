/* The paper's loop. Given a constant forest, the compiler drops every case that it does not need.
 *
 * Before including this, define FLASHFOREST_PAPER_FLOAT_INPUT as 1 or 0, the bounds of the loops as
 * FLASHFOREST_PAPER_TREES, FLASHFOREST_PAPER_CLASSES and FLASHFOREST_PAPER_TESTS, and the types
 * flashforest_paper_input and flashforest_paper_votes, which must hold a class's total.
 */
#ifndef FLASHFOREST_PAPER_LOOP_H
#define FLASHFOREST_PAPER_LOOP_H

#include "flashforest.h"
#include "flashforest_paper.h"

/* Under -ffast-math, a comparison with NaN may go either way. */
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#define FLASHFOREST_PAPER_TESTS_NAN(forest) 1
#else
#define FLASHFOREST_PAPER_TESTS_NAN(forest) ((forest)->flags & FLASHFOREST_PAPER_HAS_NAN_LEFT)
#endif

FLASHFOREST_INLINE int flashforest_paper_goes_left(const flashforest_paper_forest *forest,
                                                   uint32_t at, uint32_t idx,
                                                   const flashforest_paper_input *input)
{
#if FLASHFOREST_PAPER_FLOAT_INPUT
    if (FLASHFOREST_PAPER_TESTS_NAN(forest) && flashforest_is_nan(flashforest_bits_of(input))) {
        return (idx & FLASHFOREST_PAPER_NAN_GOES_LEFT) != 0;
    }
    return *input <= FLASHFOREST_PAPER_FIELD(forest, at, split.value, split.value);
#else
    (void)idx;
    return *input <= FLASHFOREST_PAPER_FIELD(forest, at, split.whole, split.whole);
#endif
}

/* Returns the leaf that `features` reach from node `at`. */
FLASHFOREST_INLINE uint32_t flashforest_paper_leaf(const flashforest_paper_forest *forest,
                                                   uint32_t at,
                                                   const flashforest_paper_input *features)
{
    for (;;) {
        uint32_t idx = FLASHFOREST_PAPER_FIELD(forest, at, idx, idx);
        const flashforest_paper_input *input = &features[idx & FLASHFOREST_PAPER_FEATURE];

        FLASHFOREST_AT_MOST(FLASHFOREST_PAPER_TESTS);
        if (flashforest_paper_goes_left(forest, at, idx, input)) {
            at = FLASHFOREST_PAPER_FIELD(forest, at, left, left.bits);
            if (idx & FLASHFOREST_PAPER_LEFT_IS_LEAF) {
                return at;
            }
        } else {
            at = FLASHFOREST_PAPER_FIELD(forest, at, right, right.bits);
            if (idx & FLASHFOREST_PAPER_RIGHT_IS_LEAF) {
                return at;
            }
        }
    }
}

/* Writes each class's total to `votes`, and returns the place of the first highest. */
FLASHFOREST_INLINE size_t flashforest_paper_vote(const flashforest_paper_forest *forest,
                                                 const flashforest_paper_input *features,
                                                 flashforest_paper_votes *votes, size_t classes)
{
    /* Rounding can part equal votes by a step for each tree, and then the first class must win. */
    const flashforest_paper_votes margin =
        (flashforest_paper_votes)((forest->shares == NULL) ? 0u : forest->tree_count);
    uint32_t tree;
    size_t place, best = 0;

    for (place = 0; place < classes; place++) {
        FLASHFOREST_AT_MOST(FLASHFOREST_PAPER_CLASSES);
        votes[place] = 0;
    }
    for (tree = 0; tree < forest->tree_count; tree++) {
        uint32_t leaf = flashforest_paper_leaf(forest, tree, features);

        FLASHFOREST_AT_MOST(FLASHFOREST_PAPER_TREES);
        if (forest->shares == NULL) {
            votes[leaf]++;
        } else {
            const flashforest_paper_share *row = &forest->shares[leaf * classes];

            for (place = 0; place < classes; place++) {
                const uint32_t share = FLASHFOREST_PAPER_READ(forest, row[place]);

                FLASHFOREST_AT_MOST((long)FLASHFOREST_PAPER_TREES * FLASHFOREST_PAPER_CLASSES);
                votes[place] = (flashforest_paper_votes)(votes[place] + share);
            }
        }
    }
    for (place = 1; place < classes; place++) {
        FLASHFOREST_AT_MOST(FLASHFOREST_PAPER_CLASSES - 1);
        if (votes[place] > (votes[best] + margin)) {
            best = place;
        }
    }
    return best;
}

/* Returns a regression forest's value. */
FLASHFOREST_INLINE float flashforest_paper_value(const flashforest_paper_forest *forest,
                                                 const flashforest_paper_input *features)
{
    uint32_t tree;
    float sum = 0;
    double double_sum = 0;

    for (tree = 0; tree < forest->tree_count; tree++) {
        float leaf = flashforest_float_of(flashforest_paper_leaf(forest, tree, features));

        FLASHFOREST_AT_MOST(FLASHFOREST_PAPER_TREES);
        if (forest->flags & FLASHFOREST_PAPER_DOUBLE_SUM) {
            double_sum += (double)leaf;
        } else {
            sum += leaf;
        }
    }
    if (forest->flags & FLASHFOREST_PAPER_DOUBLE_SUM) {
        return (float)(double_sum / (double)forest->divisor);
    }
    return sum / forest->divisor;
}

#endif
