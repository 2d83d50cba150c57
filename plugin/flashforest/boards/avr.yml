# The 8-bit AVR core, with the instructions of an ATmega328P.
core: avr
instruction_set: avr
int_bits: 16
toolchain: avr-
flags: [-mmcu=atmega328p]
