/* Names a shoulder exercise and estimates the wrist's rotation, from a watch's accelerometer. */
#include <zephyr/kernel.h>

#include "examples.h"
#include "exercise.h" /* These two are generated from forest.yml. */
#include "rotation.h"

/* The system timer may tick far more slowly than the core, so each figure is a mean. */
#define REPEATS 100

static unsigned int mean_nanoseconds_since(uint32_t start)
{
	return k_cyc_to_ns_floor64(k_cycle_get_32() - start) / REPEATS;
}

static void predict(const char *truth, const float *features)
{
	int exercise = 0;
	float rotation = 0;
	uint32_t start = k_cycle_get_32();

	for (int repeat = 0; repeat < REPEATS; repeat++) {
		exercise = exercise_predict(features);
	}
	unsigned int exercise_time = mean_nanoseconds_since(start);

	start = k_cycle_get_32();
	for (int repeat = 0; repeat < REPEATS; repeat++) {
		rotation = rotation_predict(features);
	}
	unsigned int rotation_time = mean_nanoseconds_since(start);

	printk("%s: predicted %s at %d mrad/s (%u and %u ns)\n", truth,
	       exercise_class_name(exercise), (int)(rotation * 1000), exercise_time, rotation_time);
}

int main(void)
{
	printk("models %08x %08x, self-test %s\n", EXERCISE_FINGERPRINT, ROTATION_FINGERPRINT,
	       exercise_self_test() == 0 && rotation_self_test() == 0 ? "passed" : "FAILED");
	for (size_t row = 0; row < ARRAY_SIZE(examples); row++) {
		predict(examples[row].exercise, examples[row].features);
	}
	printk("done\n");
	return 0;
}
