// Names a shoulder exercise and estimates the wrist's rotation, from a watch's accelerometer.
#include <stdio.h>

#include "cycle_counter.h"
#include "examples.h"
#include "exercise.h" // These two are generated from forest.yml.
#include "rotation.h"

#if defined(ARDUINO)
#include <Arduino.h>
#define PRINT_LINE Serial.println
#define COUNTER_UNIT "cycles"
#else
#define PRINT_LINE puts
#define COUNTER_UNIT "emulated ticks"
#endif

static void run_examples()
{
    char line[128];
    snprintf(line, sizeof line, "models %08lx %08lx, self-test %s",
             (unsigned long)EXERCISE_FINGERPRINT, (unsigned long)ROTATION_FINGERPRINT,
             exercise_self_test() == 0 && rotation_self_test() == 0 ? "passed" : "FAILED");
    PRINT_LINE(line);

    start_cycle_counter();
    for (const auto &example : examples) {
        uint32_t start = cycle_count();
        int exercise = exercise_predict(example.features);
        unsigned long exercise_cycles = cycles_since(start);

        start = cycle_count();
        float rotation = rotation_predict(example.features);
        unsigned long rotation_cycles = cycles_since(start);

        snprintf(line, sizeof line, "%s: predicted %s at %d mrad/s (%lu and %lu " COUNTER_UNIT ")",
                 example.exercise, exercise_class_name(exercise), (int)(rotation * 1000),
                 exercise_cycles, rotation_cycles);
        PRINT_LINE(line);
    }
    PRINT_LINE("done");
}

#if defined(ARDUINO)
void setup()
{
    Serial.begin(115200);
}

void loop()
{
    run_examples();
    delay(5000);
}
#else
int main()
{
    run_examples();
}
#endif
