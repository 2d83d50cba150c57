/* Start-up, and stdout on the UART. It sets up no clocks or pins, so it suits only Renode. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef void (*function)(void);
extern char link_data[], link_data_in_flash[], link_bss[], end[], link_stack_top[];
extern const function link_constructors[], link_constructors_end[];
int main(void);

#define REGISTER(address) (*(volatile uint32_t *)(address))

static int put(char letter, FILE *unused)
{
    (void)unused;
#if defined(SERCOM_ADDRESS)
    REGISTER(SERCOM_ADDRESS + 0x04) = 1u << 16; /* CTRLB.TXEN */
    REGISTER(SERCOM_ADDRESS + 0x00) = 1u << 1;  /* CTRLA.ENABLE */
    REGISTER(SERCOM_ADDRESS + 0x28) = (uint8_t)letter;
#else
    REGISTER(PL011_ADDRESS + 0x30) = 0x101u; /* UARTCR.TXE and UARTEN */
    REGISTER(PL011_ADDRESS + 0x00) = (uint8_t)letter;
#endif
    return letter;
}

static void halt(void)
{
    for (;;) {
        __asm__ volatile("wfi");
    }
}

__attribute__((used)) static void run(void)
{
    memcpy(link_data, link_data_in_flash, (size_t)(link_bss - link_data));
    memset(link_bss, 0, (size_t)(end - link_bss));
    for (const function *each = link_constructors; each < link_constructors_end; each++) {
        (*each)();
    }
    main();
    fflush(stdout);
    halt();
}

#if defined(__riscv)

static FILE uart = FDEV_SETUP_STREAM(put, NULL, NULL, _FDEV_SETUP_WRITE);
FILE *const stdout = &uart;

__attribute__((naked)) void reset(void)
{
    __asm__("la sp, link_stack_top\n j run");
}

#else

int _write(int file, const char *text, int length)
{
    (void)file;
    for (int place = 0; place < length; place++) {
        put(text[place], NULL);
    }
    return length;
}

void reset(void)
{
#if defined(__ARM_FP)
    REGISTER(0xE000ED88u) = 0xFu << 20; /* CPACR: turn the FPU on */
#endif
    run();
}

__attribute__((section(".vectors"), used)) static const function vectors[] = {
    (function)link_stack_top, reset, halt, halt};

#endif
