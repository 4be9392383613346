# shellcheck shell=bash
# Sets RUST_SRC_PATH to the standard library's source: the toolchain's own copy, or else
# conda-forge's, installed in the user's cache folder.
rust_src_find() {
    local library=lib/rustlib/src/rust/library prefix version installer
    prefix=$(rustc --print sysroot)
    version=$(rustc --version | cut -d' ' -f2)
    [[ -d $prefix/$library ]] || prefix=${XDG_CACHE_HOME:-$HOME/.cache}/rdd/rust-src-$version
    export RUST_SRC_PATH=$prefix/$library
    [[ -d $RUST_SRC_PATH ]] && return
    installer=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "Run \`rustup component add rust-src\`, or install micromamba." >&2
        return 1
    }
    "$installer" create --quiet --yes --prefix "$prefix" --no-deps \
        --override-channels --channel conda-forge "rust-src=$version"
}
