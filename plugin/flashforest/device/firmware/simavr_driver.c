/* Runs in simavr, below the code under test, and calls it on each row of a job.
 *
 * It prints bytes as two letters from A to P: for each call a `struct call` and what was written,
 * and at the end the depth of the stack. The first call is of a bare return, which shows what
 * calling costs. simavr.py writes a `struct job` at JOB, and a jump to the function at JUMP.
 */
#include <avr/io.h>
#include <avr/pgmspace.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define PAINT 0xA5

struct job {
    uint32_t data_source, rows;
    uint16_t data_size, count;
    uint8_t *data, *row, *out, *unused;
};

struct call {
    uint16_t cycles, kilocycles;
    uint32_t result;
};

typedef uint32_t function(const uint8_t *row, uint8_t *out);

INLINE uint32_t copy(uint8_t *to, uint32_t from, uint16_t size)
{
    while (size--) {
        *to++ = pgm_read_byte_far(from++);
    }
    return from;
}

INLINE void print(const void *bytes, uint16_t size)
{
    const uint8_t *at = bytes;
    while (size--) {
        UDR0 = 'A' + (*at >> 4);
        UDR0 = 'A' + (*at++ & 15);
        if (size % 64 == 0) {
            UDR0 = '\n';
        }
    }
}

__attribute__((naked)) static void nothing(void)
{
    __asm__ volatile("ret");
}

/* It calls nothing else, so that whatever is written below its frame is the tested function's. */
__attribute__((used)) void run(void)
{
    function *volatile tested = (function *)nothing;
    struct job job;
    struct call call;
    uint16_t depth;
    uint8_t *at;

    copy((uint8_t *)&job, JOB, sizeof job);
    copy(job.data, job.data_source, job.data_size);
    for (at = job.out; at <= (uint8_t *)SP; at++) {
        *(volatile uint8_t *)at = PAINT;
    }
    UCSR0B = 1 << TXEN0;
    TCCR1B = 1; /* every cycle */
    TCCR3B = 5; /* every 1024 */
    for (;;) {
        const uint16_t kilocycles = TCNT3, cycles = TCNT1;
        call.result = tested(job.row, job.out);
        call.cycles = TCNT1 - cycles;
        call.kilocycles = TCNT3 - kilocycles;
        print(&call, sizeof call);
        print(job.out, job.unused - job.out);
        if (!job.count--) {
            break;
        }
        for (at = job.out; at < job.unused; at++) {
            *(volatile uint8_t *)at = PAINT;
        }
        job.rows = copy(job.row, job.rows, job.out - job.row);
        tested = (function *)(JUMP / 2);
    }
    for (at = job.unused; *at == PAINT; at++) {
    }
    depth = SP + 1 - (uint16_t)at;
    print(&depth, sizeof depth);
    __asm__ volatile("cli\n sleep"); /* which ends simavr */
}

__asm__(".pushsection .vectors, \"ax\"\n clr r1\n rjmp run\n .popsection");
