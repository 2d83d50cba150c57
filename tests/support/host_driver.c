/* Calls one of a model's functions on the rows on standard input, and writes what it gives.
 * host.py defines HEADER, INPUT, FEATURES, OUTPUTS and a macro for each function there is. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include HEADER

int main(int argc, char **argv)
{
    /* Exactly sized blocks, so that AddressSanitizer sees a step outside them. */
    INPUT *row = malloc(FEATURES * sizeof *row);
    float *out = malloc(OUTPUTS * sizeof *out);
    const char *function = argc > 1 ? argv[1] : "";
    int status = 0;

    if (strcmp(function, "self_test") == 0) {
        printf("%d", SELF_TEST());
    }
    while (status == 0 && fread(row, sizeof *row, FEATURES, stdin) == FEATURES) {
        memset(out, 0xFF, OUTPUTS * sizeof *out);
#ifdef RETURNS_CLASS
        if (strcmp(function, "class") == 0) {
            int32_t value = RETURNS_CLASS(row);
            fwrite(&value, sizeof value, 1, stdout);
            continue;
        }
#endif
#ifdef CLASSIFIES
        if (strcmp(function, "classify") == 0) {
            double both[2];
            both[0] = CLASSIFIES(row, out);
            both[1] = out[0];
            fwrite(both, sizeof both, 1, stdout);
            continue;
        }
#endif
#ifdef RETURNS_VALUE
        out[0] = RETURNS_VALUE(row);
#else
        WRITES_VALUES(row, out);
#endif
        status = fwrite(out, sizeof *out, OUTPUTS, stdout) != OUTPUTS;
    }
    free(row);
    free(out);
    return status;
}
