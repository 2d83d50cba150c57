/* Names a shoulder exercise and estimates the wrist's rotation, from a watch's accelerometer. */
#include <string.h>
#include <zephyr/kernel.h>

#include "recording.h"

#include "exercise.h" /* These two are generated from forest.yml. */
#include "rotation.h"

/* The system timer may tick far more slowly than the core, so each figure is a mean. */
#define REPEATS 100
#define FIFO_SAMPLES 30

static unsigned int mean_nanoseconds_since(uint32_t start)
{
	return k_cyc_to_ns_floor64(k_cycle_get_32() - start) / REPEATS;
}

static void predict(const char *truth, const exercise_stream *exercises,
		    const rotation_stream *rotations)
{
	int exercise = 0;
	float rotation = 0;
	uint32_t start = k_cycle_get_32();

	for (int repeat = 0; repeat < REPEATS; repeat++) {
		exercise = exercise_stream_predict(exercises);
	}
	unsigned int exercise_time = mean_nanoseconds_since(start);

	start = k_cycle_get_32();
	for (int repeat = 0; repeat < REPEATS; repeat++) {
		rotation = rotation_stream_predict(rotations);
	}
	unsigned int rotation_time = mean_nanoseconds_since(start);

	printk("%s: predicted %s at %d mrad/s (%u and %u ns)\n", truth,
	       exercise_class_name(exercise), (int)(rotation * 1000), exercise_time, rotation_time);
}

/* Takes the samples in blocks, as from a sensor's FIFO, and predicts after each window. */
static void follow(const char *truth, const int16_t *samples)
{
	static exercise_stream exercises;
	static rotation_stream rotations;

	memset(&exercises, 0, sizeof(exercises));
	memset(&rotations, 0, sizeof(rotations));
	for (int first = 0; first < CLIP_SAMPLES; first += FIFO_SAMPLES) {
		const int16_t *next = &samples[first * EXERCISE_NUM_CHANNELS], *also = next;
		size_t count = FIFO_SAMPLES, also_count = count;

		/* Both models have the same window, so both stop at the same sample. */
		while (count > 0) {
			rotation_push_block(&rotations, &also, &also_count);
			if (exercise_push_block(&exercises, &next, &count)) {
				predict(truth, &exercises, &rotations);
			}
		}
	}
}

int main(void)
{
	printk("models %08x %08x, self-test %s\n", EXERCISE_FINGERPRINT, ROTATION_FINGERPRINT,
	       exercise_self_test() == 0 && rotation_self_test() == 0 ? "passed" : "FAILED");
	for (size_t clip = 0; clip < ARRAY_SIZE(clips); clip++) {
		follow(clips[clip].exercise, clips[clip].samples);
	}
	printk("done\n");
	return 0;
}
