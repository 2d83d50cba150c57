# The ESP32, ESP32-S2 and ESP32-S3, which get portable C. The S2 has no FPU.
core: xtensa
has_fpu: false
platformio: [esp32, "esp32s[23]"]
