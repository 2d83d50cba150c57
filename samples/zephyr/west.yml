# A workspace around this checkout:  west init -l --mf samples/zephyr/west.yml flashforest
# docs/zephyr.md shows the entry to put in your own application's manifest.
manifest:
  self:
    west-commands: zephyr_module/west-commands.yml
  projects:
    - name: zephyr
      url: https://github.com/zephyrproject-rtos/zephyr
      revision: v4.3.0
      import:
        name-allowlist: [cmsis_6, hal_atmel, hal_rpi_pico]
