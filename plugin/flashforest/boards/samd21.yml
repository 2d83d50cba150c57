# Microchip SAM D21, with the memories of the x18 parts.
based_on: cortex-m0plus
clock_hz: 48000000
flash: {origin: 0x00000000, size: 256KiB}
ram: {origin: 0x20000000, size: 32KiB}
# The NVM controller's cache. A miss costs the one wait state of 48 MHz above 2.7 V.
flash_timings:
  - {name: NVM cache, line_bytes: 8, lines: 8, ways: 1, miss_cycles: 1}
renode_platform: "@platforms/cpus/atsamd21j17d-aft.repl"
uart: {name: usart2, kind: sercom, address: 0x42001400}
platformio: ["samd21*"]
zephyr: ["*/samd21*"]
