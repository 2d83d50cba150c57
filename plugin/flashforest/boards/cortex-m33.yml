# Armv8-M Mainline with an FPU, as in the RP2350, nRF53 and STM32U5.
based_on: cortex-m4
core: cortex-m33
flags: [-mcpu=cortex-m33, -mthumb, -mfloat-abi=softfp, -mfpu=fpv5-sp-d16]
