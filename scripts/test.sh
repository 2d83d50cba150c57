#!/usr/bin/env bash
# Gets what the checks need, then runs them all. Arguments go to pytest.
set -eo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up all,test "${arm_packages[@]}" "${riscv_packages[@]}" \
    build-essential clang libclang-rt-dev cmake ninja-build git r-cran-randomforest r-cran-ranger \
    gcc-avr avr-libc simavr cppcheck

status=0
check() { say "$*" && "$@" || status=1; }
check ruff check
check ruff format --check
check mypy
check lint-imports
OMP_NUM_THREADS=1 check pytest --numprocesses 2 --dist worksteal "$@"
exit $status
