// Names a shoulder exercise and estimates the wrist's rotation, from a watch's accelerometer.
#include <stdio.h>

#include "cycle_counter.h"
#include "recording.h"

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

// Pushes each sample as it comes, as a data-ready interrupt would, and predicts after each window.
static void follow(const char *truth, const int16_t *samples)
{
    exercise_stream exercises = {};
    rotation_stream rotations = {};

    for (int number = 0; number < CLIP_SAMPLES; number++) {
        const int16_t *sample = &samples[number * EXERCISE_NUM_CHANNELS];
        rotation_push(&rotations, sample); // Both models have the same window.
        if (!exercise_push(&exercises, sample)) {
            continue;
        }
        uint32_t start = cycle_count();
        int exercise = exercise_stream_predict(&exercises);
        unsigned long exercise_cycles = cycles_since(start);

        start = cycle_count();
        float rotation = rotation_stream_predict(&rotations);
        unsigned long rotation_cycles = cycles_since(start);

        char line[128];
        snprintf(line, sizeof line, "%s: predicted %s at %d mrad/s (%lu and %lu " COUNTER_UNIT ")",
                 truth, exercise_class_name(exercise), (int)(rotation * 1000), exercise_cycles,
                 rotation_cycles);
        PRINT_LINE(line);
    }
}

static void play_recording()
{
    char line[128];
    snprintf(line, sizeof line, "models %08lx %08lx, self-test %s",
             (unsigned long)EXERCISE_FINGERPRINT, (unsigned long)ROTATION_FINGERPRINT,
             exercise_self_test() == 0 && rotation_self_test() == 0 ? "passed" : "FAILED");
    PRINT_LINE(line);

    start_cycle_counter();
    for (const auto &clip : clips) {
        follow(clip.exercise, clip.samples);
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
    play_recording();
    delay(5000);
}
#else
int main()
{
    play_recording();
}
#endif
