# Microchip ATmega328P, with the clock and boot loader of an Arduino Uno.
based_on: avr
clock_hz: 16000000
flash: {size: 32256}
ram: {size: 2KiB}
platformio: [atmega328p]
