/* What the start-up code gives a firmware that runs in Renode. It sets up no clocks or pins. */
#ifndef FLASHFOREST_DEVICE_H
#define FLASHFOREST_DEVICE_H

/* Writes text to the board's UART. */
void device_print(const char *text);

/* Has Renode note how many instructions have run. */
void device_mark(void);

/* Returns in one instruction, whatever its arguments: for finding what a calling loop costs. */
void device_nothing(void);

/* Where the firmware ends up when main returns, and on any fault or trap. Neither returns. */
void device_done(void);
void device_fault(void);

#endif
