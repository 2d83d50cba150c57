# Raspberry Pi RP2350 on its Arm cores, with the flash of a Pico 2.
based_on: cortex-m33
clock_hz: 150000000
flash: {origin: 0x10000000, size: 4MiB}
ram: {origin: 0x20000000, size: 520KiB}
# The XIP cache. A miss is a quad read at a third of the clock, as the boot ROM sets it up:
# 36 flash clocks, or 16 when it continues the last transfer. Derived, not measured.
flash_timings:
  - {name: XIP cache, line_bytes: 8, lines: 2048, ways: 2, miss_cycles: 108, next_line_cycles: 48}
renode_platform: rp2350-arm.repl
uart: {name: uart0, kind: pl011, address: 0x40070000}
platformio: [rp2350]
zephyr: ["*/rp235[04][ab]/m33*"]
