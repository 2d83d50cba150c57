/* Blobs from `flashforest pack`, and what checking one can find. Applications include NAME-blob.h. */
#ifndef FLASHFOREST_BLOB_H
#define FLASHFOREST_BLOB_H

#include "flashforest.h"

/* The first bytes of a blob of any version. */
typedef struct FLASHFOREST_MAY_ALIAS {
    uint32_t magic, version;
    /* CRC-32 of everything after it. */
    uint32_t checksum;
    uint32_t size;
    uint32_t features_id, classes_id, fingerprint;
} flashforest_blob_start;

typedef enum {
    FLASHFOREST_BLOB_OK = 0,
    /* The address is NULL or not a multiple of 4. */
    FLASHFOREST_BLOB_BAD_ADDRESS = 1,
    /* There are fewer bytes than the blob needs. */
    FLASHFOREST_BLOB_CUT_OFF = 2,
    /* These bytes do not start like a blob: erased flash, for example. */
    FLASHFOREST_BLOB_NOT_A_BLOB = 3,
    /* It is in a format that this firmware does not read. */
    FLASHFOREST_BLOB_OTHER_VERSION = 4,
    /* Its checksum is wrong: it is damaged, or only partly written. */
    FLASHFOREST_BLOB_CORRUPT = 5,
    /* Its features, their order or their type are not the firmware's. */
    FLASHFOREST_BLOB_OTHER_FEATURES = 6,
    /* Its classes or its task are not the firmware's. */
    FLASHFOREST_BLOB_OTHER_CLASSES = 7,
    /* Its checksum is right, but it holds no forest that is safe to walk. */
    FLASHFOREST_BLOB_MALFORMED = 8
} flashforest_blob_status;

#endif
