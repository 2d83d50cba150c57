#!/usr/bin/env bash
# Gets what the checks need, then runs them all. Arguments go to pytest.
set -eo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

get_debian_packages "${cross_compilers[@]}" build-essential clang libclang-rt-dev lld \
    cmake ninja-build git r-cran-randomforest r-cran-ranger
get_python_packages all,test
get_renode

status=0
check() { say "$*" && "$@" || status=1; }
check ruff check
check ruff format --check
check mypy
OMP_NUM_THREADS=1 check pytest --numprocesses 2 --dist worksteal "$@"
exit $status
