/* Takes a new model from a flash partition, and keeps the one it has when a partition is bad. */
#include <stdint.h>
#include <string.h>

#include "device.h" /* device_print: use your own console */
#include "examples.h"
#include "exercise-blob.h" /* generated from forest.yml */

/* The build defines where the partitions are: SLOT_COUNT of SLOT_SIZE bytes, from FIRST_SLOT. */
#define SLOT(number) ((const void *)(uintptr_t)(FIRST_SLOT + (number) * SLOT_SIZE))

static void print_hex(uint32_t value, int digits)
{
    while (digits--) {
        char digit[2] = {"0123456789ABCDEF"[value >> 4 * digits & 15], 0};

        device_print(digit);
    }
}

static void try_examples(const exercise_blob *model)
{
    uint32_t count = sizeof examples / sizeof examples[0], right = 0, index;

    for (index = 0; index < count; index++) {
        int exercise = exercise_blob_predict(model, examples[index].features);

        right += strcmp(exercise_class_name(exercise), examples[index].exercise) == 0;
    }
    device_print("model 0x");
    print_hex(model->fingerprint, 8);
    device_print(" gets ");
    print_hex(right, 1);
    device_print(" of ");
    print_hex(count, 1);
    device_print(" right\n");
}

int main(void)
{
    exercise_blob model;
    uint32_t slot;

    exercise_blob_use_built_in(&model);
    device_print("built in: ");
    try_examples(&model);

    /* A product does this when a download ends, and downloads only to a slot that is not in use. */
    for (slot = 0; slot < SLOT_COUNT; slot++) {
        flashforest_blob_status status = exercise_blob_check(&model, SLOT(slot), SLOT_SIZE);

        device_print("slot ");
        print_hex(slot, 1);
        if (status == FLASHFOREST_BLOB_OK) {
            device_print(" accepted: ");
        } else {
            device_print(" refused with code ");
            print_hex((uint32_t)status, 1);
            device_print(": ");
        }
        try_examples(&model);
    }
    return 0;
}
