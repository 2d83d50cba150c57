# RV32IMC with atomics, as in the ESP32-C6 and GD32VF103.
based_on: rv32imc
core: rv32imac
flags: [-march=rv32imac, -mabi=ilp32]
platformio: ["esp32c[56]*", esp32h2]
