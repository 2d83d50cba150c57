/* Holds the blob runtime of a model "m" to its promises, on any bytes.
 *
 * With -DLIBFUZZER it is a libFuzzer target. Otherwise it reads blobs from standard input, each
 * after its length as a uint32_t, and prints for each the status and the results on the rows.
 */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "m-blob.h"

enum { HEADER = 48, CHECKSUM = 8, SIZE = 12, FLAGS = 28, TREES = 32, NODES = 36 };

static const float rows[][M_NUM_FEATURES] = {
    {-60, 10, 35, 0}, {5, -70, 20, 90}, {80, 45, -15, -30}, {NAN, NAN, INFINITY, -INFINITY}};

static uint32_t number(const uint8_t *at, size_t width)
{
    uint32_t value = 0;

    memcpy(&value, at, width);
    return value;
}

/* Follows the specification, not the runtime: no node may be within reach of two trees. */
static void assert_walks_are_bounded(const uint8_t *blob)
{
    uint32_t trees = number(blob + TREES, 4), nodes = number(blob + NODES, 4), at, side;
    size_t width = number(blob + FLAGS, 4) & 1 ? 2 : 4;
    uint32_t *owner = calloc(nodes, sizeof *owner);

    for (at = 0; at < nodes; at++) {
        const uint8_t *node = blob + HEADER + at * (2 * width + 8);
        uint32_t idx = number(node + 2 * width + 4, 4);

        if (at < trees) {
            owner[at] = at + 1;
        }
        assert((idx & 0x1FFFFFFF) < M_NUM_FEATURES);
        for (side = 0; side < 2 && owner[at]; side++) {
            uint32_t child = number(node + side * width, width);

            if (!(idx >> (31 - side) & 1)) {
                assert(child > at && child >= trees && child < nodes);
                assert(owner[child] == 0 || owner[child] == owner[at]);
                owner[child] = owner[at];
            }
        }
    }
    free(owner);
}

static void predict(const m_blob *model, const float *row, FILE *report)
{
    double result = m_blob_predict(model, row);
#ifdef CLASSIFIER
    float shares[M_NUM_CLASSES];

    assert(m_class_index((int)result) >= 0);
    m_blob_predict_proba(model, row, shares);
#endif
    if (report) {
        fprintf(report, " %.9g", result);
    }
}

/* The copy has exactly the blob's size, so that AddressSanitizer sees a read past its end. */
static void try_blob(const uint8_t *data, size_t size, FILE *report)
{
    uint8_t *blob = malloc(size);
    m_blob model, before;
    flashforest_blob_status status;
    size_t row;

    memcpy(blob, data, size);
    m_blob_use_built_in(&model);
    memcpy(&before, &model, sizeof model);
    assert(m_blob_check(&model, NULL, size) == FLASHFOREST_BLOB_BAD_ADDRESS);
    assert(size < 2 || m_blob_check(&model, blob + 2, size - 2) == FLASHFOREST_BLOB_BAD_ADDRESS);
    status = m_blob_check(&model, blob, size);
    if (status == FLASHFOREST_BLOB_OK) {
        assert_walks_are_bounded(blob);
    } else {
        assert(memcmp(&before, &model, sizeof model) == 0);
    }
    if (report) {
        fprintf(report, "\n%d %lu", (int)status, (unsigned long)model.fingerprint);
    }
    for (row = 0; row < sizeof rows / sizeof rows[0]; row++) {
        predict(&model, rows[row], report);
    }
    free(blob);
}

#ifdef LIBFUZZER
#include "flashforest_blob_check.h"

/* A fuzzer cannot guess a checksum, so each input is tried again with a right one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_blob(data, size, NULL);
    if (size >= HEADER) {
        uint8_t *sealed = memcpy(malloc(size), data, size);
        uint32_t word = (uint32_t)size;

        memcpy(sealed + SIZE, &word, 4);
        word = flashforest_blob_crc(sealed + SIZE, sealed + size);
        memcpy(sealed + CHECKSUM, &word, 4);
        try_blob(sealed, size, NULL);
        free(sealed);
    }
    return 0;
}
#else
int main(void)
{
    static uint8_t data[1 << 20];
    uint32_t size;

    while (fread(&size, sizeof size, 1, stdin) == 1) {
        size_t got = size <= sizeof data ? fread(data, 1, size, stdin) : 0;

        assert(got == size);
        try_blob(data, size, stdout);
    }
    return 0;
}
#endif
