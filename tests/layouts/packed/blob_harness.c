/* Holds the blob runtime of an updatable "model" to its promises, on any bytes.
 *
 * With -DLIBFUZZER it is a libFuzzer target. Otherwise it reads a count and that many rows from
 * standard input, and then blobs, each after its length. For each blob it writes the status and
 * every function's results on the rows, all as doubles. The test defines INPUT and OUTPUTS, and
 * CLASSIFIER or DETECTOR where they apply, or CHAINED as the outputs of a classifier with several.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model-blob.h"

enum { CHECKSUM = 8, SIZE = 12, START = 28 };

static void report(double value, FILE *file)
{
    if (file != NULL) {
        fwrite(&value, sizeof value, 1, file);
    }
}

static void predict(const model_blob *model, const INPUT *shared_row, FILE *file)
{
    INPUT *row = memcpy(malloc(MODEL_NUM_FEATURES * sizeof *row), shared_row,
                        MODEL_NUM_FEATURES * sizeof *row);
    float out[OUTPUTS];
    size_t i;

#if defined(CLASSIFIER) || defined(DETECTOR)
    const int class_value = model_blob_predict(model, row);

    assert(model_class_index(class_value) >= 0);
    report(class_value, file);
#endif
#if defined(CHAINED)
    int classes[CHAINED];

    model_blob_predict(model, row, classes);
    for (i = 0; i < CHAINED; i++) {
        report(classes[i], file);
    }
    model_blob_predict_proba(model, row, out);
#elif defined(CLASSIFIER)
    report(model_blob_classify(model, row, out), file);
    report(out[0], file);
    model_blob_predict_proba(model, row, out);
#elif defined(DETECTOR)
    out[0] = model_blob_score(model, row);
#elif OUTPUTS == 1
    out[0] = model_blob_predict(model, row);
#else
    model_blob_predict(model, row, out);
#endif
    for (i = 0; i < OUTPUTS; i++) {
        report(out[i], file);
    }
    free(row);
}

/* The copy has exactly the blob's size, so that AddressSanitizer sees a read past its end. */
static void try_blob(const uint8_t *data, size_t size, const INPUT *rows, size_t count, FILE *file)
{
    uint8_t *blob = memcpy(malloc(size), data, size);
    model_blob model, before;
    flashforest_blob_status status;

    memset(&model, 0, sizeof model);
    model_blob_use_built_in(&model);
    memcpy(&before, &model, sizeof model);
    status = model_blob_check(&model, blob, size);
    assert(status == FLASHFOREST_BLOB_OK || memcmp(&before, &model, sizeof model) == 0);
    report(status, file);
    for (; count != 0; count--, rows += MODEL_NUM_FEATURES) {
        predict(&model, rows, file);
    }
    free(blob);
}

#ifdef LIBFUZZER
#include "flashforest_blob_check.h"

/* A fuzzer cannot guess a checksum, so each input gets a right one. Its last bytes are the rows. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    INPUT rows[4 * MODEL_NUM_FEATURES];
    uint32_t word = (uint32_t)size;
    uint8_t *sealed;
    size_t i;

    if (size < START) {
        return 0;
    }
    for (i = 0; i < sizeof rows; i++) {
        ((uint8_t *)rows)[i] = data[size - 1 - i % size];
    }
    sealed = memcpy(malloc(size), data, size);
    memcpy(sealed + SIZE, &word, 4);
    word = flashforest_blob_crc(sealed + SIZE, sealed + size);
    memcpy(sealed + CHECKSUM, &word, 4);
    try_blob(sealed, size, rows, 4, NULL);
    free(sealed);
    return 0;
}
#else
int main(void)
{
    static uint8_t data[1 << 20];
    static INPUT rows[1000 * MODEL_NUM_FEATURES];
    uint32_t count, size;

    if (fread(&count, sizeof count, 1, stdin) != 1 ||
        fread(rows, MODEL_NUM_FEATURES * sizeof *rows, count, stdin) != count) {
        return 1;
    }
    while (fread(&size, sizeof size, 1, stdin) == 1 && fread(data, 1, size, stdin) == size) {
        try_blob(data, size, rows, count, stdout);
    }
    return 0;
}
#endif
