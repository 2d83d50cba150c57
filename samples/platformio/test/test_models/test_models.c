/* `pio test` runs this in Renode. test_custom_runner.py reads the lines that it prints. */
#include <stdio.h>

#include "exercise.h"
#include "recording.h"
#include "rotation.h"

static void check(const char *name, int holds)
{
    printf("%s %s\n", holds ? "PASS" : "FAIL", name);
}

static int is_likeliest(const int16_t *samples)
{
    float shares[EXERCISE_NUM_CLASSES];
    int chosen = exercise_class_index(exercise_predict(samples));

    exercise_predict_proba(samples, shares);
    for (int other = 0; other < EXERCISE_NUM_CLASSES; other++) {
        if (shares[other] > shares[chosen] + 1e-6f) {
            return 0;
        }
    }
    return 1;
}

int main(void)
{
    check("exercise_self_test", exercise_self_test() == 0);
    check("rotation_self_test", rotation_self_test() == 0);
    check("the_class_is_the_likeliest", is_likeliest(clips[0].samples));
    puts("done");
    return 0;
}
