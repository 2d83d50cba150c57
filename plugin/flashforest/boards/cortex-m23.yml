# Armv8-M Baseline, as in the SAM L10 and RA2.
based_on: cortex-m0plus
core: cortex-m23
flags: [-mcpu=cortex-m23, -mthumb, -mfloat-abi=soft]
