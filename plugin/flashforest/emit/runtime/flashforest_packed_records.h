/* The part of flashforest_packed_check.h that reads the trees. Offsets count from their start. */
#ifndef FLASHFOREST_PACKED_RECORDS_H
#define FLASHFOREST_PACKED_RECORDS_H

#include "flashforest_blob_check.h"
#include "flashforest_packed.h"

/* Each mark says where the first record starts in so many bytes. */
#define FLASHFOREST_PACKED_MARKED_BYTES 32u
#define FLASHFOREST_PACKED_NO_MARK 0xFFu
/* A walk may load this many bytes past the last record. */
#define FLASHFOREST_PACKED_PADDING 3u

typedef struct {
    flashforest_blob_interface interface;
    /* A bit for each value of `nodes` that it can walk. */
    uint32_t nodes;
    uint32_t output_count, most_totals, operand_bytes;
    /* The widths in a vote, which follow from the number of classes. A head of 0 takes no votes. */
    uint8_t vote_head_bytes, count_bytes, count_bits;
    uint8_t input_bytes, floats;
} flashforest_packed_firmware;

/* A little-endian number. */
static uint64_t flashforest_packed_field(const uint8_t *at, size_t bytes)
{
    uint64_t value = 0u;

    while (bytes != 0u) {
        bytes--;
        value = (value << 8) | at[bytes];
    }
    return value;
}

/* A record's first field, which is big-endian, without its leaf bit. */
static uint64_t flashforest_packed_head(const uint8_t *at, size_t bytes)
{
    uint64_t value = at[0] & 0x7Fu;
    size_t byte;

    for (byte = 1u; byte < bytes; byte++) {
        value = (value << 8) | at[byte];
    }
    return value;
}

FLASHFOREST_INLINE size_t flashforest_packed_step_bytes(unsigned nodes, int in_front)
{
    return ((in_front != 0) || ((nodes & FLASHFOREST_PACKED_LONG_STEP) != 0u)) ? 2u : 1u;
}

/* The width of what a node compares. */
static size_t flashforest_packed_operand_bytes(unsigned nodes, const flashforest_packed_firmware *firmware)
{
    const unsigned operand = nodes & FLASHFOREST_PACKED_OPERAND;

    if ((operand == FLASHFOREST_PACKED_KEY) && ((nodes & FLASHFOREST_PACKED_HALF_KEY) != 0u)) {
        return 2u;
    }
    return (operand == FLASHFOREST_PACKED_RANK) ? 1u : firmware->input_bytes;
}

/* The end of a varint of at most five bytes, or 0. */
static size_t flashforest_packed_varint_end(const uint8_t *bytes, size_t at, size_t end)
{
    size_t next;

    for (next = at; (next < end) && ((next - at) < 5u); next++) {
        if ((bytes[next] & 1u) == 0u) {
            return next + 1u;
        }
    }
    return 0u;
}

/* The end of the items of a sparse leaf, which start at `at`; or 0 if they are not sound. */
static size_t flashforest_packed_items_end(const flashforest_packed_forest *forest, size_t at,
                                           size_t end, int lone)
{
    const flashforest_packed_header *header = forest->header;
    const uint8_t *records = FLASHFOREST_PACKED_BYTES(forest, RECORDS);
    uint64_t before = lone ? UINT64_MAX : 0u;
    uint32_t count;

    if ((header->index_bytes != 0u) &&
        (((end - at) < header->index_bytes) ||
         (flashforest_packed_field(&records[at], header->index_bytes) >= header->row_count))) {
        return 0u;
    }
    at += header->index_bytes;
    for (count = 0u; (count < header->total_count) && ((end - at) >= header->item_bytes); count++) {
        const uint64_t item = flashforest_packed_field(&records[at], header->item_bytes);
        const uint64_t total = item >> header->value_bits;

        at += header->item_bytes;
        if ((header->index_bytes != 0u) && (item == (total << header->value_bits))) {
            at = flashforest_packed_varint_end(records, at, end);
        }
        if ((at == 0u) || (total >= header->total_count)) {
            return 0u;
        }
        if (item <= before) {
            return at;
        }
        before = item;
    }
    return 0u;
}

/* The end of the record at `at`; or 0 unless it is whole, and every number in it in range. */
static size_t flashforest_packed_record_end(const flashforest_packed_forest *forest,
                                            const flashforest_packed_firmware *firmware, size_t at)
{
    const flashforest_packed_header *header = forest->header;
    const uint8_t *record = &FLASHFOREST_PACKED_BYTES(forest, RECORDS)[at];
    const flashforest_packed_word *roots = FLASHFOREST_PACKED_WORDS(forest, ROOTS);
    const size_t end = (size_t)roots[FLASHFOREST_PACKED_SIZE(forest, ROOTS) - 1u];
    const unsigned nodes = header->nodes, operand = nodes & FLASHFOREST_PACKED_OPERAND;
    const int is_node = record[0] < FLASHFOREST_PACKED_LEAF, in_front = at >= roots[header->tree_count];
    size_t first = in_front ? FLASHFOREST_PACKED_REGION_BYTES : header->head_bytes, rest = 0u;
    uint64_t head, limit = header->row_count;

    if (is_node) {
        first = ((nodes & FLASHFOREST_PACKED_LONG_SELECTOR) != 0u) ? 2u : 1u;
        rest = flashforest_packed_step_bytes(nodes, in_front) + flashforest_packed_operand_bytes(nodes, firmware);
        limit = (operand != FLASHFOREST_PACKED_FEATURE) ? header->operand_count
                : ((nodes & FLASHFOREST_PACKED_NAN_SIDE) != 0u) ? (2u * firmware->interface.feature_count)
                                                                : firmware->interface.feature_count;
    } else if (in_front || (header->leaves == FLASHFOREST_PACKED_SCALAR)) {
        limit = UINT64_MAX;
    } else if (flashforest_packed_has_vectors(header)) {
        first *= (size_t)header->total_count;
        return ((end - at) < first) ? 0u : (at + first);
    }
    if ((end - at) < (first + rest)) {
        return 0u;
    }
    head = flashforest_packed_head(record, first);
    if (is_node || in_front || (header->leaves == FLASHFOREST_PACKED_SCALAR) ||
        (header->leaves == FLASHFOREST_PACKED_ROW)) {
        return (head < limit) ? (at + first + rest) : 0u;
    }
    head >>= FLASHFOREST_PACKED_HAS(forest, VOTES) ? 0u : header->value_bits;
    if ((head >> header->follow_bits) >= header->total_count) {
        return 0u;
    }
    head &= (1u << header->follow_bits) - 1u;
    return (head == 0u) ? (at + first)
                        : flashforest_packed_items_end(forest, at + first, end, (head & 1u) != 0u);
}

/* Whether a record starts at `at`, which is inside the trees, going by the marks. */
static int flashforest_packed_is_record(const flashforest_packed_forest *forest,
                                        const flashforest_packed_firmware *firmware, size_t at)
{
    const size_t block = at / FLASHFOREST_PACKED_MARKED_BYTES;
    const size_t mark = FLASHFOREST_PACKED_BYTES(forest, MARKS)[block];
    size_t next = (block * FLASHFOREST_PACKED_MARKED_BYTES) + mark;

    if (mark >= FLASHFOREST_PACKED_MARKED_BYTES) {
        return 0;
    }
    while (next < at) {
        next = flashforest_packed_record_end(forest, firmware, next);
        if (next == 0u) {
            return 0;
        }
    }
    return next == at;
}

/* Whether a record of tree number `tree`, which ends at `next`, leads only where it may. */
static int flashforest_packed_leads_well(const flashforest_packed_forest *forest,
                                         const flashforest_packed_firmware *firmware, size_t tree,
                                         size_t at, size_t next)
{
    const uint8_t *records = FLASHFOREST_PACKED_BYTES(forest, RECORDS);
    const size_t end = (size_t)FLASHFOREST_PACKED_WORDS(forest, ROOTS)[tree + 1u];
    uint32_t region;

    if (records[at] < FLASHFOREST_PACKED_LEAF) {
        const size_t bytes = flashforest_packed_step_bytes(forest->header->nodes, tree >= forest->header->tree_count);
        const size_t step = (size_t)flashforest_packed_field(&records[next - bytes], bytes);

        return (next < end) && (step != 0u) && (step < (end - at)) &&
               flashforest_packed_is_record(forest, firmware, at + step);
    }
    if (tree < forest->header->tree_count) {
        return next <= end;
    }
    region = (uint32_t)flashforest_packed_head(&records[at], FLASHFOREST_PACKED_REGION_BYTES);
    if (region < firmware->interface.class_count) {
        return next <= end;
    }
    region -= firmware->interface.class_count;
    return (next <= end) && (region < FLASHFOREST_PACKED_SIZE(forest, LISTS)) &&
           (FLASHFOREST_PACKED_WORDS(forest, LISTS)[region] ==
            (FLASHFOREST_PACKED_LIST | (uint32_t)(tree - forest->header->tree_count)));
}

/* Whether the trees and fronts are whole records, every step goes forward to a record of the same
 * tree, and the marks are right. */
static int flashforest_packed_records_are_sound(const flashforest_packed_forest *forest,
                                                const flashforest_packed_firmware *firmware)
{
    const flashforest_packed_word *roots = FLASHFOREST_PACKED_WORDS(forest, ROOTS);
    const uint8_t *marks = FLASHFOREST_PACKED_BYTES(forest, MARKS);
    const size_t bytes = 4u * FLASHFOREST_PACKED_SIZE(forest, RECORDS);
    const size_t count = FLASHFOREST_PACKED_SIZE(forest, ROOTS) - 1u;
    size_t tree, at = 0u, block = 0u;
    int sound = (FLASHFOREST_PACKED_SIZE(forest, ROOTS) > forest->header->tree_count) &&
                (forest->header->tree_count != 0u) &&
                ((count - forest->header->tree_count) == FLASHFOREST_PACKED_SIZE(forest, FRONTS)) &&
                (roots[0] == 0u) && (bytes != 0u) &&
                (roots[count] <= (bytes - FLASHFOREST_PACKED_PADDING)) &&
                ((roots[count] / FLASHFOREST_PACKED_MARKED_BYTES) <
                 (4u * FLASHFOREST_PACKED_SIZE(forest, MARKS)));

    for (tree = 0u; sound && (tree < count); tree++) {
        sound = (roots[tree] < roots[tree + 1u]) && (roots[tree + 1u] <= roots[count]);
        while (sound && (at < roots[tree + 1u])) {
            const size_t next = flashforest_packed_record_end(forest, firmware, at);

            for (; (block * FLASHFOREST_PACKED_MARKED_BYTES) <= at; block++) {
                const size_t mark = at - (block * FLASHFOREST_PACKED_MARKED_BYTES);

                sound = sound && (marks[block] == ((mark < FLASHFOREST_PACKED_MARKED_BYTES)
                                                       ? mark : FLASHFOREST_PACKED_NO_MARK));
            }
            sound = sound && (next != 0u) &&
                    flashforest_packed_leads_well(forest, firmware, tree, at, next);
            at = next;
        }
    }
    for (; sound && ((block * FLASHFOREST_PACKED_MARKED_BYTES) < at); block++) {
        sound = marks[block] == FLASHFOREST_PACKED_NO_MARK;
    }
    return sound;
}

/* Whether the compact form's groups of tests read only features, and fill the operands exactly. */
static int flashforest_packed_tests_are_sound(const flashforest_packed_forest *forest,
                                              const flashforest_packed_firmware *firmware)
{
    const uint8_t *codes = FLASHFOREST_PACKED_BYTES(forest, THRESHOLDS);
    const size_t end = 4u * FLASHFOREST_PACKED_SIZE(forest, THRESHOLDS);
    const size_t width = (firmware->interface.feature_count > 256u) ? 2u : 1u;
    size_t at = 0u, rest = forest->header->operand_count;

    while (rest != 0u) {
        size_t tests;

        if (((end - at) < (width + 2u)) ||
            (flashforest_packed_field(&codes[at], width) >= firmware->interface.feature_count) ||
            (codes[at + width] == 0u) || (codes[at + width] > rest) ||
            ((codes[at + width + 1u] & 0x7Fu) >= (8u * firmware->input_bytes))) {
            return 0;
        }
        tests = codes[at + width];
        rest -= tests;
        for (at += width + 2u; tests != 0u; tests--) {
            at = flashforest_packed_varint_end(codes, at, end);
            if (at == 0u) {
                return 0;
            }
        }
    }
    return at != 0u;
}

/* Whether every step of the compact form leads to a leaf's code, or to a node of the same tree. */
static int flashforest_packed_codes_are_sound(const flashforest_packed_forest *forest,
                                              const flashforest_packed_firmware *firmware)
{
    const flashforest_packed_header *header = forest->header;
    const uint8_t *codes = FLASHFOREST_PACKED_BYTES(forest, RECORDS);
    const size_t bytes = 4u * FLASHFOREST_PACKED_SIZE(forest, RECORDS);
    const size_t first_leaf = 256u - (size_t)header->row_count;
    size_t at = 0u;
    uint32_t trees = 0u;

    if ((header->leaves != FLASHFOREST_PACKED_ROW) || (header->row_count > 256u) ||
        (header->operand_count > first_leaf) || (FLASHFOREST_PACKED_SIZE(forest, FRONTS) != 0u) ||
        !flashforest_packed_tests_are_sound(forest, firmware)) {
        return 0;
    }
    while ((bytes - at) >= 2u) {
        const size_t length = (size_t)flashforest_packed_field(&codes[at], 2u);
        size_t end;

        at += 2u;
        if ((length == 0u) || (length > (bytes - at))) {
            return (length == 0u) && (trees != 0u) && (trees == header->tree_count);
        }
        for (end = at + length; at < end; at += (codes[at] < first_leaf) ? 2u : 1u) {
            if (codes[at] < first_leaf) {
                size_t next = at + 2u, far;

                if ((codes[at] >= header->operand_count) || ((end - at) <= 2u)) {
                    return 0;
                }
                far = (codes[at + 1u] < first_leaf) ? codes[at + 1u] : 0u;
                if (far >= (bytes - next)) {
                    return 0;
                }
                for (far += next; next < far; next += (codes[next] < first_leaf) ? 2u : 1u) {
                }
                if ((codes[far] < first_leaf) && ((next != far) || (far >= end))) {
                    return 0;
                }
            }
        }
        trees++;
    }
    return 0;
}

#endif
