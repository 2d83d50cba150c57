# RISC-V with multiplication and compressed instructions, as in the ESP32-C3.
core: rv32imc
instruction_set: rv32
has_fpu: false
toolchain: riscv64-unknown-elf-
flags: [-march=rv32imc, -mabi=ilp32]
flash: {origin: 0x10000000}
ram: {origin: 0x20000000}
# Espressif's compiler has a default core, so a project's flags need not name one.
platformio: ["esp32c[23]"]
