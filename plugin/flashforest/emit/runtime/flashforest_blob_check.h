/* The checks that every version of a blob starts with. */
#ifndef FLASHFOREST_BLOB_CHECK_H
#define FLASHFOREST_BLOB_CHECK_H

#include "flashforest_blob.h"

#define FLASHFOREST_BLOB_MAGIC 0x524F4646u /* "FFOR", on a little-endian core */

/* What the firmware was built for. Bounds rest on the counts, since an id can be forged. */
typedef struct {
    uint32_t features_id, classes_id;
    uint32_t feature_count;
    uint32_t class_count; /* 0 for regression */
} flashforest_blob_interface;

static uint32_t flashforest_blob_crc(const uint8_t *bytes, const uint8_t *end)
{
    uint32_t crc = 0xFFFFFFFFu;
    int bit;

    while (bytes != end) {
        crc ^= *bytes;
        bytes++;
        for (bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ (((crc & 1u) != 0u) ? 0xEDB88320u : 0u);
        }
    }
    return ~crc;
}

/* Whether `bytes` are a whole blob of this version for this firmware, with a whole header. */
static flashforest_blob_status flashforest_blob_check(const void *bytes, size_t room,
                                                      uint32_t version, size_t header_size,
                                                      const flashforest_blob_interface *firmware)
{
    const uint8_t *first = (const uint8_t *)bytes;
    const flashforest_blob_start *start;

    if ((bytes == NULL) || (((uintptr_t)bytes % 4u) != 0u)) {
        return FLASHFOREST_BLOB_BAD_ADDRESS;
    }
    if (room < header_size) {
        return FLASHFOREST_BLOB_CUT_OFF;
    }
    start = (const flashforest_blob_start *)bytes;
    if (start->magic != FLASHFOREST_BLOB_MAGIC) {
        return FLASHFOREST_BLOB_NOT_A_BLOB;
    }
    if (start->version != version) {
        return FLASHFOREST_BLOB_OTHER_VERSION;
    }
    if (start->size > room) {
        return FLASHFOREST_BLOB_CUT_OFF;
    }
    if ((start->size < header_size) ||
        (start->checksum != flashforest_blob_crc(first + offsetof(flashforest_blob_start, size),
                                                 first + start->size))) {
        return FLASHFOREST_BLOB_CORRUPT;
    }
    if (start->features_id != firmware->features_id) {
        return FLASHFOREST_BLOB_OTHER_FEATURES;
    }
    return (start->classes_id == firmware->classes_id) ? FLASHFOREST_BLOB_OK
                                                       : FLASHFOREST_BLOB_OTHER_CLASSES;
}

#endif
