#!/usr/bin/env bash
# Gets what it needs, builds the sample's forests for a board and checks them in Renode.
set -eo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
board=${1:-samd21}
manifest=samples/platformio/forest.yml

get_debian_packages "${cross_compilers[@]}"
get_python_packages report
get_renode

run() { say "$*" && "$@"; }
run flashforest build "$manifest" --board "$board" --out build/demo
if has renode && has arm-none-eabi-gcc; then
    run flashforest verify "$manifest" --board "$board"
fi
