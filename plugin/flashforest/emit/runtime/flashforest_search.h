/* Steps of an unrolled binary search. Each moves `found` past `half` keys that are below `key`. */
#ifndef FLASHFOREST_SEARCH_H
#define FLASHFOREST_SEARCH_H

#include "flashforest.h"

#define FLASHFOREST_SEARCH_STEP(found, half, key) \
    do {                                          \
        FLASHFOREST_OPAQUE(found);                \
        if ((found)[(half) - 1] < (key)) {        \
            (found) += (half);                    \
        }                                         \
    } while (0)

/* A step of each of two searches. */
#define FLASHFOREST_SEARCH_STEPS(found1, half1, key1, found2, half2, key2) \
    do {                                                                   \
        int32_t middle1, middle2;                                          \
        FLASHFOREST_OPAQUE(found1);                                        \
        FLASHFOREST_OPAQUE(found2);                                        \
        middle1 = (found1)[(half1) - 1];                                   \
        middle2 = (found2)[(half2) - 1];                                   \
        FLASHFOREST_OPAQUE(middle2);                                       \
        if (middle1 < (key1)) {                                            \
            (found1) += (half1);                                           \
        }                                                                  \
        if (middle2 < (key2)) {                                            \
            (found2) += (half2);                                           \
        }                                                                  \
    } while (0)

#endif
