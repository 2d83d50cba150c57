/* Decides whether untrusted bytes are a blob of version 2 that this firmware can walk. */
#ifndef FLASHFOREST_PACKED_CHECK_H
#define FLASHFOREST_PACKED_CHECK_H

#include "flashforest_packed_records.h"

/* Lists that leave trees out are only for so few that checking each takes a bounded time. */
#define FLASHFOREST_PACKED_MOST_SKIPPED 1024u

/* Points at the header and at each section, and says whether together they fill the blob. */
static int flashforest_packed_open(flashforest_packed_forest *forest, const void *bytes)
{
    const flashforest_packed_header *header = (const flashforest_packed_header *)bytes;
    const flashforest_packed_word *at = (const flashforest_packed_word *)(header + 1);
    uint32_t rest = (header->start.size - (uint32_t)sizeof *header) / 4u;
    size_t section;

    forest->header = header;
    for (section = 0u; section < (size_t)FLASHFOREST_PACKED_SECTIONS; section++) {
        if (header->sizes[section] > rest) {
            return 0;
        }
        forest->sections[section] = at;
        at += header->sizes[section];
        rest -= header->sizes[section];
    }
    return (rest == 0u) && ((header->start.size % 4u) == 0u);
}

static int flashforest_packed_totals_are_sound(const flashforest_packed_forest *forest,
                                               const flashforest_packed_firmware *firmware)
{
    const flashforest_packed_header *header = forest->header;
    const uint32_t count = header->total_count, classes = firmware->interface.class_count;
    const uint32_t weights = header->sizes[FLASHFOREST_PACKED_WEIGHTS];
    uint32_t total, trees = header->tree_count, scores = 0u;

    if ((count == 0u) || (count > firmware->most_totals) ||
        (header->sizes[FLASHFOREST_PACKED_TOTALS] != (4u * count)) ||
        ((weights != 0u) && (weights != (2u * count))) ||
        ((classes != 0u) && (count != firmware->output_count) && ((count != 1u) || (classes != 2u)))) {
        return 0;
    }
    for (total = 0u; total < count; total++) {
        const flashforest_packed_total *own = &flashforest_packed_totals(forest)[total];

        /* Each total feeds the same score as the one before, or the next. */
        scores += (own->score == scores) ? 1u : 0u;
        if (((own->score + 1u) != scores) || (own->trees > trees) ||
            (own->exponent < -256) || (own->exponent > 256)) {
            return 0;
        }
        trees -= own->trees;
    }
    return (trees == 0u) && (scores == ((classes != 0u) ? count : firmware->output_count)) &&
           (header->link <= FLASHFOREST_PACKED_ISOLATION) &&
           (FLASHFOREST_PACKED_HAS(forest, VOTES) == (flashforest_packed_value(&header->mass) != 0u));
}

/* Whether the widths suit the kind of leaf, and the table has all its rows. */
static int flashforest_packed_leaves_are_sound(const flashforest_packed_forest *forest,
                                               const flashforest_packed_firmware *firmware)
{
    const flashforest_packed_header *header = forest->header;
    const int votes = FLASHFOREST_PACKED_HAS(forest, VOTES);
    const unsigned bits = header->value_bits;
    const unsigned most_bytes = (header->leaves == FLASHFOREST_PACKED_WIDE) ? 8u : 4u;
    size_t row_bytes = 4u;
    int sound = (header->head_bytes >= 1u) && (header->head_bytes <= most_bytes) && (header->shift < 32u);

    if (header->leaves == FLASHFOREST_PACKED_ROW) {
        sound = sound && ((bits == 4u) || (bits == 8u) || (bits == 16u) || (bits == 32u));
        row_bytes = flashforest_packed_row_bytes(header);
    } else if ((header->leaves != FLASHFOREST_PACKED_SCALAR) && !flashforest_packed_has_vectors(header)) {
        sound = sound && (header->leaves <= FLASHFOREST_PACKED_WIDE) && (header->item_bytes >= 1u) &&
                (header->item_bytes <= most_bytes) && (header->follow_bits <= 2u) &&
                ((bits + (votes ? 0u : header->follow_bits)) < (8u * most_bytes));
    }
    if (header->leaves == FLASHFOREST_PACKED_VOTE) {
        sound = sound && votes && (header->total_count == firmware->interface.class_count) &&
                (header->head_bytes == firmware->vote_head_bytes) && (header->follow_bits == 2u) &&
                ((header->index_bytes == 0u) ||
                 ((header->index_bytes <= 2u) && (header->item_bytes == firmware->count_bytes) &&
                  (bits == firmware->count_bits)));
    } else {
        sound = sound && (header->index_bytes == 0u) &&
                !(votes && (header->leaves == FLASHFOREST_PACKED_SPARSE));
    }
    return sound && (header->row_count <= ((4u * FLASHFOREST_PACKED_SIZE(forest, TABLE)) / row_bytes));
}

/* Whether preparing reads only features and its own section, and fills the operands exactly. */
static int flashforest_packed_thresholds_are_sound(const flashforest_packed_forest *forest,
                                                   const flashforest_packed_firmware *firmware)
{
    const unsigned operand = forest->header->nodes & FLASHFOREST_PACKED_OPERAND;
    const int ranks = operand == FLASHFOREST_PACKED_RANK;
    const size_t operand_bytes = flashforest_packed_operand_bytes(forest->header->nodes, firmware);
    const int halves = firmware->floats && FLASHFOREST_PACKED_HAS(forest, HALVES);
    const size_t width = !ranks ? operand_bytes : halves ? 2u : firmware->input_bytes;
    const uint8_t *at = FLASHFOREST_PACKED_BYTES(forest, THRESHOLDS);
    size_t rest = (4u * FLASHFOREST_PACKED_SIZE(forest, THRESHOLDS)) / width;
    uint32_t operands = 0u;

    if (operand == FLASHFOREST_PACKED_FEATURE) {
        return 1;
    }
    do {
        uint32_t count = 1u;
        size_t words = 1u;

        if ((rest < (ranks ? 2u : 1u)) ||
            (flashforest_packed_field(at, width) >= firmware->interface.feature_count)) {
            return 0;
        }
        if (ranks) {
            count = (uint32_t)flashforest_packed_field(&at[width], width);
            if ((count == 0u) || (count > (rest - 2u))) {
                return 0;
            }
            words = 2u + (size_t)count;
        }
        at += words * width;
        rest -= words;
        for (operands += 2u; count > 255u; count -= 255u) {
            operands += 2u;
        }
    } while (operands < forest->header->operand_count);
    return (operands == forest->header->operand_count) &&
           ((operands * operand_bytes) <= firmware->operand_bytes);
}

/* Whether the entries are records of distinct trees, in order, from `tree` up to `end`. */
static int flashforest_packed_entries_are_sound(const flashforest_packed_forest *forest,
                                                const flashforest_packed_firmware *firmware,
                                                const flashforest_packed_word *entries,
                                                size_t count, size_t tree, size_t end)
{
    const flashforest_packed_word *roots = FLASHFOREST_PACKED_WORDS(forest, ROOTS);
    size_t entry;

    if ((count != (end - tree)) && (!FLASHFOREST_PACKED_HAS(forest, KNOWN_VOTES) ||
                                    ((end - tree) > FLASHFOREST_PACKED_MOST_SKIPPED))) {
        return 0;
    }
    for (entry = 0u; entry < count; entry++) {
        while ((tree < end) && (entries[entry] >= roots[tree + 1u])) {
            tree++;
        }
        if ((tree == end) || (entries[entry] < roots[tree]) ||
            !flashforest_packed_is_record(forest, firmware, (size_t)entries[entry])) {
            return 0;
        }
        tree++;
    }
    return 1;
}

/* Whether each front has trees of its own, and each list enters only those of its front. */
static int flashforest_packed_fronts_are_sound(const flashforest_packed_forest *forest,
                                               const flashforest_packed_firmware *firmware)
{
    const flashforest_packed_header *header = forest->header;
    const flashforest_packed_word *ends = FLASHFOREST_PACKED_WORDS(forest, FRONTS);
    const flashforest_packed_word *list = FLASHFOREST_PACKED_WORDS(forest, LISTS);
    const size_t fronts = FLASHFOREST_PACKED_SIZE(forest, FRONTS);
    const size_t known =
        FLASHFOREST_PACKED_HAS(forest, KNOWN_VOTES) ? (size_t)header->total_count : 0u;
    size_t rest = FLASHFOREST_PACKED_SIZE(forest, LISTS), i;
    int sound = (known == 0u) || (header->leaves == FLASHFOREST_PACKED_VOTE);

    for (i = 0u; i < fronts; i++) {
        sound = sound && (ends[i] > ((i == 0u) ? 0u : ends[i - 1u]));
    }
    sound = sound && ((fronts == 0u) || (ends[fronts - 1u] == header->tree_count));
    /* Each total's trees are counted off along one list. */
    sound = sound && ((fronts <= 1u) || (header->total_count == 1u) ||
                      (header->leaves != FLASHFOREST_PACKED_SCALAR));
    for (i = 0u; i < FLASHFOREST_PACKED_SIZE(forest, NAN_FEATURES); i++) {
        sound = sound && (FLASHFOREST_PACKED_WORDS(forest, NAN_FEATURES)[i] <
                          firmware->interface.feature_count);
    }
    while (sound && (rest != 0u)) {
        const uint32_t front = list[0] ^ FLASHFOREST_PACKED_LIST;
        size_t words;

        if ((rest < (2u + known)) || (front >= fronts) || (list[1] > (rest - 2u - known))) {
            return 0;
        }
        words = 2u + known + (size_t)list[1];
        /* Only the first word of a list may look like one. */
        for (i = 1u; i < words; i++) {
            sound = sound && (list[i] < FLASHFOREST_PACKED_LIST);
        }
        sound = sound && flashforest_packed_entries_are_sound(
                             forest, firmware, &list[2u + known], (size_t)list[1],
                             (front == 0u) ? 0u : (size_t)ends[front - 1u], (size_t)ends[front]);
        list += words;
        rest -= words;
    }
    return sound;
}

/* Reads at most `room` bytes. */
static flashforest_blob_status flashforest_packed_check(const void *bytes, size_t room,
                                                        const flashforest_packed_firmware *firmware)
{
    const flashforest_blob_status status = flashforest_blob_check(
        bytes, room, 2u, sizeof(flashforest_packed_header), &firmware->interface);
    flashforest_packed_forest forest;
    int sound;

    if (status != FLASHFOREST_BLOB_OK) {
        return status;
    }
    sound = flashforest_packed_open(&forest, bytes) && (forest.header->nodes < 32u) &&
            (((firmware->nodes >> forest.header->nodes) & 1u) != 0u) &&
            (forest.header->flags < (2u * FLASHFOREST_PACKED_KNOWN_VOTES)) &&
            flashforest_packed_totals_are_sound(&forest, firmware) &&
            flashforest_packed_leaves_are_sound(&forest, firmware);
    if (forest.header->nodes == FLASHFOREST_PACKED_OUTCOME) {
        sound = sound && flashforest_packed_codes_are_sound(&forest, firmware);
    } else {
        sound = sound && flashforest_packed_thresholds_are_sound(&forest, firmware) &&
                flashforest_packed_records_are_sound(&forest, firmware) &&
                flashforest_packed_fronts_are_sound(&forest, firmware);
    }
    return sound ? FLASHFOREST_BLOB_OK : FLASHFOREST_BLOB_MALFORMED;
}

#endif
