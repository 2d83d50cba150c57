# shellcheck shell=bash disable=SC2034
# Sourced by demo.sh and test.sh: gets what they lack. Debian's packages aside, it all goes into
# .venv and .tools in this checkout. What cannot be had is named on exit, and is not fatal.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
tools=$PWD/.tools
export PATH=$PWD/.venv/bin:$tools/bin:$PATH
# Each module is compiled when it is first imported, which is quicker than pip compiling them all.
unset PYTHONDONTWRITEBYTECODE
arm_packages=(gcc-arm-none-eabi libnewlib-arm-none-eabi)
riscv_packages=(gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf)
skipped=()

say() { printf '== %s\n' "$*"; }
has() { command -v "$1" >/dev/null; }
name_skipped() { for what in "${skipped[@]}"; do say "SKIPPED: $what"; done; }
trap name_skipped EXIT

as_root() { if ((EUID == 0)); then "$@"; else has sudo && sudo "$@"; fi; }

get_debian_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if has apt-get; then
        say "Installing Debian packages: ${missing[*]}"
        as_root apt-get update -qq || true # One stale source need not stop the others.
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends "${missing[@]}" && return
    fi
    skipped+=("installing Debian packages. As root, run: apt-get install ${missing[*]}")
}

make_python_environment() {
    .venv/bin/pip --version &>/dev/null && return # It fails once the checkout has moved.
    local python=${PYTHON:-python3}
    rm -rf .venv
    "$python" -c 'import ensurepip' 2>/dev/null || get_debian_packages python3-venv
    say "Making a Python environment in .venv"
    "$python" -m venv .venv
}

# get_python_packages EXTRAS
get_python_packages() {
    local stamp=.venv/installed-$1.toml
    cmp -s pyproject.toml "$stamp" && return
    say "Installing flashforest[$1] into .venv"
    .venv/bin/pip install --quiet --no-compile --editable ".[$1]"
    cp pyproject.toml "$stamp"
}

# conda-forge's Renode needs its environment's variables, and its renode-test has a dead path.
write_renode_launchers() {
    local tests=$tools/renode/etc/conda/test-files/renode-cli/0/test-bundle/share/renode-cli/tests
    launcher renode "$tools/renode/bin/renode"
    launcher renode-test "$PWD/.venv/bin/python" "$tests/run_tests.py" \
        --css-file "$tests/robot.css" \
        --robot-framework-remote-server-full-directory "$tools/renode/libexec/renode-cli"
}

# launcher NAME COMMAND...
launcher() {
    mkdir -p "$tools/bin"
    {
        printf '#!/usr/bin/env bash\nexport CONDA_PREFIX=%q\n' "$tools/renode"
        printf 'source %q\nexec ' "$tools/renode/etc/conda/activate.d/dotnet-root.sh"
        printf '%q ' "${@:2}"
        printf '"$@"\n'
    } >"$tools/bin/$1"
    chmod +x "$tools/bin/$1"
}

get_renode() {
    has renode && return
    local client
    for client in micromamba mamba conda; do
        has "$client" || continue
        say "Installing Renode from conda-forge into .tools, with $client"
        "$client" create --quiet --yes --prefix "$tools/renode" \
            --override-channels --channel conda-forge renode-cli=1.16.1 || continue
        write_renode_launchers
        return
    done
    skipped+=("everything that runs in Renode, which Debian does not package. Put renode on PATH,
   or install micromamba, mamba or conda so that this script can get it from conda-forge.")
}

# set_up EXTRAS DEBIAN_PACKAGE...
set_up() {
    make_python_environment
    # A pipeline runs the two at once, and unlike & it lets Ctrl-C stop both.
    shopt -s lastpipe
    get_python_packages "$1" >&2 | { get_debian_packages "${@:2}" && get_renode; }
}
