# Armv8.1-M Mainline with an FPU, as in the STM32N6.
based_on: cortex-m4
core: cortex-m55
flags: [-mcpu=cortex-m55, -mthumb, -mfloat-abi=hard]
