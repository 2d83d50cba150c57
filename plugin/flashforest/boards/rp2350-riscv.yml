# Raspberry Pi RP2350 on its Hazard3 cores. The memories, clock and cache are the same chip's.
based_on: rp2350-arm
core: hazard3
instruction_set: rv32
has_fpu: false
toolchain: riscv64-unknown-elf-
flags: [-march=rv32imac_zicsr_zifencei_zba_zbb_zbs_zbkb, -mabi=ilp32]
renode_platform: rp2350-riscv.repl
platformio: [rp2350-riscv]
zephyr: ["*/rp235[04][ab]/hazard3*"]
