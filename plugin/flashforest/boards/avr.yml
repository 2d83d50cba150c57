# The 8-bit AVR core, with the instructions of an ATmega328P.
core: avr
instruction_set: avr
int_bits: 16
toolchain: avr-
flags: [-mmcu=atmega328p]
# Test firmware is linked above the program that feeds it rows, and above any chip's registers.
flash: {origin: 0x400}
ram: {origin: 0x800200}
