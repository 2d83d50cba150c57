/* Decides whether untrusted bytes are a blob of version 1, which the paper's loop can walk. */
#ifndef FLASHFOREST_PAPER_CHECK_H
#define FLASHFOREST_PAPER_CHECK_H

#include <float.h>

#include "flashforest_blob_check.h"
#include "flashforest_paper.h"

/* The nodes follow, and then the shares. */
typedef struct FLASHFOREST_MAY_ALIAS {
    flashforest_blob_start start;
    uint32_t flags, tree_count, node_count, share_rows;
    flashforest_paper_word divisor;
} flashforest_paper_header;

/* Whether the header's counts add up to its size. Dividing keeps every product from wrapping. */
static int flashforest_paper_header_is_sound(const flashforest_paper_header *header,
                                             uint32_t node_size, uint32_t class_count)
{
    uint32_t rest = header->start.size - (uint32_t)sizeof *header;
    uint32_t row_size = class_count * (uint32_t)sizeof(flashforest_paper_share);
    uint32_t task_flag = class_count ? FLASHFOREST_PAPER_NARROW : FLASHFOREST_PAPER_DOUBLE_SUM;

    if (header->flags & ~(task_flag | FLASHFOREST_PAPER_HAS_NAN_LEFT)) {
        return 0;
    }
    if ((header->flags & FLASHFOREST_PAPER_DOUBLE_SUM) && DBL_MANT_DIG < 53) {
        return 0;
    }
    if (header->divisor.bits == 0 || header->divisor.bits >= 0x7F800000u) {
        return 0;
    }
    if (header->tree_count == 0 || header->tree_count > header->node_count ||
        header->node_count > rest / node_size) {
        return 0;
    }
    rest -= header->node_count * node_size;
    return header->share_rows == (row_size ? rest / row_size : 0) &&
           header->share_rows * row_size == rest;
}

/* Whether every walk goes forward and stays in its own tree's stretch of the array, so that a
 * prediction visits no node twice. `leaf_count` is 0 where leaves are values. */
static int flashforest_paper_trees_are_sound(const flashforest_paper_forest *forest,
                                             uint32_t node_count, uint32_t feature_count,
                                             uint32_t leaf_count)
{
    /* The current tree's nodes that are still to check are those from `next` up to `end`. */
    uint32_t tree = 0, next = forest->tree_count, end = next;

    while (next < end || tree < forest->tree_count) {
        uint32_t at = next < end ? next++ : tree++;
        uint32_t idx = FLASHFOREST_PAPER_FIELD(forest, at, idx, idx);
        int left;

        if ((idx & FLASHFOREST_PAPER_FEATURE) >= feature_count) {
            return 0;
        }
        if ((idx & FLASHFOREST_PAPER_NAN_GOES_LEFT) &&
            !(forest->flags & FLASHFOREST_PAPER_HAS_NAN_LEFT)) {
            return 0;
        }
        for (left = 0; left < 2; left++) {
            uint32_t child = left ? FLASHFOREST_PAPER_FIELD(forest, at, left, left.bits)
                                  : FLASHFOREST_PAPER_FIELD(forest, at, right, right.bits);

            if (idx & (left ? FLASHFOREST_PAPER_LEFT_IS_LEAF : FLASHFOREST_PAPER_RIGHT_IS_LEAF)) {
                if (leaf_count ? child >= leaf_count : (child & 0x7FFFFFFFu) >= 0x7F800000u) {
                    return 0;
                }
            } else if (child < next || child >= node_count) {
                return 0;
            } else if (child >= end) {
                end = child + 1;
            }
        }
    }
    return end == node_count;
}

/* Reads at most `room` bytes. Writes `accepted` only when it returns FLASHFOREST_BLOB_OK. */
static flashforest_blob_status flashforest_paper_check(flashforest_paper_forest *accepted,
                                                       const void *bytes, size_t room,
                                                       const flashforest_blob_interface *firmware)
{
    const uint8_t *start = (const uint8_t *)bytes;
    const flashforest_paper_header *header;
    const flashforest_blob_status status =
        flashforest_blob_check(bytes, room, 1u, sizeof *header, firmware);
    flashforest_paper_forest forest;
    uint32_t node_size;

    if (status != FLASHFOREST_BLOB_OK) {
        return status;
    }
    header = (const flashforest_paper_header *)bytes;
    node_size = header->flags & FLASHFOREST_PAPER_NARROW ? sizeof(flashforest_paper_narrow_node)
                                                         : sizeof(flashforest_paper_node);
    if (!flashforest_paper_header_is_sound(header, node_size, firmware->class_count)) {
        return FLASHFOREST_BLOB_MALFORMED;
    }
    forest.nodes = header + 1;
    forest.shares = NULL;
    if (header->share_rows) {
        const void *after_nodes = start + sizeof *header + header->node_count * node_size;

        forest.shares = (const flashforest_paper_share *)after_nodes;
    }
    forest.tree_count = header->tree_count;
    forest.flags = header->flags;
    forest.divisor = header->divisor.value;
    if (!flashforest_paper_trees_are_sound(&forest, header->node_count, firmware->feature_count,
                                           forest.shares ? header->share_rows
                                                        : firmware->class_count)) {
        return FLASHFOREST_BLOB_MALFORMED;
    }
    *accepted = forest;
    return FLASHFOREST_BLOB_OK;
}

#endif
