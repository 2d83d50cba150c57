# Microchip ATmega2560, with the clock and boot loader of an Arduino Mega.
based_on: avr
flags: [-mmcu=atmega2560]
clock_hz: 16000000
flash: {size: 248KiB}
ram: {size: 8KiB}
platformio: [atmega2560]
