# Armv6-M, as in the nRF51 and STM32F0.
based_on: cortex-m0plus
core: cortex-m0
flags: [-mcpu=cortex-m0, -mthumb, -mfloat-abi=soft]
