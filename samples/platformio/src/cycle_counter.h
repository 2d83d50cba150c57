/* The core's own cycle counter. In Renode it follows instructions or a timer, not cycles. */
#ifndef CYCLE_COUNTER_H
#define CYCLE_COUNTER_H

#include <stdint.h>

#if defined(__riscv)

static inline void start_cycle_counter(void)
{
#if defined(ARDUINO) /* Hazard3 stops mcycle at reset. Renode's core has no such switch. */
    __asm__ volatile(".option push\n .option arch, +zicsr\n csrci mcountinhibit, 1\n .option pop");
#endif
}

static inline uint32_t cycle_count(void)
{
    uint32_t count;
    __asm__ volatile(".option push\n .option arch, +zicsr\n csrr %0, mcycle\n .option pop"
                     : "=r"(count)::"memory");
    return count;
}

static inline uint32_t cycles_since(uint32_t start)
{
    return cycle_count() - start;
}

#elif defined(__ARM_ARCH_6M__)

/* The Cortex-M0+ has only SysTick, which counts down. Arduino reloads it every millisecond, so
 * this times nothing longer. */
#define SYSTICK_CONTROL (*(volatile uint32_t *)0xE000E010u)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xE000E014u)
#define SYSTICK_VALUE (*(volatile uint32_t *)0xE000E018u)

static inline void start_cycle_counter(void)
{
    if ((SYSTICK_CONTROL & 1u) == 0) {
        SYSTICK_RELOAD = 0xFFFFFFu;
        SYSTICK_VALUE = 0;
        SYSTICK_CONTROL = 5u; /* on, at the core's clock */
    }
}

static inline uint32_t cycle_count(void)
{
    return SYSTICK_VALUE;
}

static inline uint32_t cycles_since(uint32_t start)
{
    uint32_t now = SYSTICK_VALUE;
    return start - now + (now > start ? SYSTICK_RELOAD + 1u : 0u);
}

#else

#define DEBUG_MONITOR_CONTROL (*(volatile uint32_t *)0xE000EDFCu)
#define DWT_CONTROL (*(volatile uint32_t *)0xE0001000u)
#define DWT_CYCLES (*(volatile uint32_t *)0xE0001004u)

static inline void start_cycle_counter(void)
{
    DEBUG_MONITOR_CONTROL |= 1u << 24; /* TRCENA */
    DWT_CONTROL |= 1u;                 /* CYCCNTENA */
}

static inline uint32_t cycle_count(void)
{
    return DWT_CYCLES;
}

static inline uint32_t cycles_since(uint32_t start)
{
    return DWT_CYCLES - start;
}

#endif
#endif
