#!/usr/bin/env bash
# Gets what it needs, builds the PlatformIO sample, runs it in Renode and verifies its models.
set -eo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

board=${1:-samd21}
case $board in
samd21 | samd51 | rp2350-arm) compiler=arm-none-eabi-gcc packages=("${arm_packages[@]}") ;;
rp2350-riscv) compiler=riscv64-unknown-elf-gcc packages=("${riscv_packages[@]}") ;;
*) echo "usage: $0 [samd21 | samd51 | rp2350-arm | rp2350-riscv]" >&2 && exit 2 ;;
esac
set_up demo "${packages[@]}" gcc libc6-dev

# A PlatformIO of the demo's own, which downloads nothing and leaves yours alone.
export PLATFORMIO_CORE_DIR=$tools/platformio
export PLATFORMIO_SETTING_ENABLE_TELEMETRY=no PLATFORMIO_DISABLE_UPGRADE_CHECK=true
mkdir -p "$PLATFORMIO_CORE_DIR/packages"
cp -R scripts/tool-scons "$PLATFORMIO_CORE_DIR/packages"

run() { say "$*" && "$@"; }
build=(pio run --project-dir samples/platformio --environment "renode_${board/-/_}")
if has "$compiler" && has renode; then
    run "${build[@]}" --target upload --target flashforest-verify
else
    if has "$compiler"; then run "${build[@]}"; fi
    run flashforest verify samples/platformio/forest.yml --board generic
fi
