# Microchip SAM D51 and E5x, with the memories of the x19 parts.
based_on: cortex-m4
clock_hz: 120000000
flash: {origin: 0x00000000, size: 512KiB}
ram: {origin: 0x20000000, size: 192KiB}
# Adafruit's core turns the CMCC on; Zephyr leaves only the NVM controller's two line caches.
# A miss costs the five wait states of 120 MHz.
flash_timings:
  - {name: CMCC on, line_bytes: 16, lines: 256, ways: 4, miss_cycles: 5}
  - {name: CMCC off, line_bytes: 16, lines: 1, ways: 1, miss_cycles: 5, split: true}
renode_platform: "@platforms/cpus/atsamd51g19a.repl"
uart: {name: sercom3, kind: sercom, address: 0x41014000}
platformio: ["samd51*", "same5[134]*"]
zephyr: ["*/samd51*", "*/same5[134]*"]
