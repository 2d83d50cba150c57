# Zephyr reads only zephyr/module.yml; module.yml at the top is its copy. A test keeps them equal.
name: flashforest
build:
  cmake: zephyr_module
  kconfig: zephyr_module/Kconfig
samples:
  - samples/zephyr
package-managers:
  pip:
    requirement-files:
      - plugin/requirements.txt
