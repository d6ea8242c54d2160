#!/bin/sh
# Runs a compiler's command line with instrumentation added: `compile.sh cc ...`, or `rustc ...`.

compared="memcmp bcmp strcmp strncmp strcasecmp strncasecmp strstr"
runtime="$(dirname "$0")/runtime.o"
wraps=-Wl
for name in $compared; do wraps="$wraps,--wrap=$name"; done

case "${1##*/}" in
rustc*)
    # Build scripts and macros are linked with the runtime too: they may use an instrumented crate.
    set -- "$@" "-Clink-arg=$runtime" "-Clink-arg=$wraps" -Clink-arg=-lc
    case " $* " in
    *" --crate-name build_script_"* | *" --crate-type proc-macro "* | *" --print"* | *" -vV "*) exec "$@" ;;
    # An async runtime would swallow a panic, and leave only a request that is never answered.
    *" --crate-type bin "*) set -- "$@" -Cpanic=abort ;;
    esac
    # The runtime is told the workspace's crates: all that have been compiled into this directory.
    crate='' directory='' previous=''
    for word; do
        case $previous in --crate-name) crate=$word ;; --out-dir) directory=$word ;; esac
        previous=$word
    done
    if [ -n "$crate" ] && [ -d "$directory" ]; then
        : >"$directory/wallfacer_own_$crate"
        for own in "$directory"/wallfacer_own_*; do set -- "$@" "-Clink-arg=-Wl,--defsym=${own##*/}=0"; done
    fi
    # At level 0, strings are compared in code borrowed from dependencies, where we do not look.
    case "$*" in *opt-level=*) ;; *) set -- "$@" -Cdebug-assertions=on ;; esac
    # No optimizing pass runs, so each function stays apart and each comparison as it was written.
    exec "$@" -Copt-level=2 -Cno-prepopulate-passes -Cpasses=sancov-module \
        -Csymbol-mangling-version=v0 -Cstrip=none \
        -Cllvm-args=-sanitizer-coverage-level=3 \
        -Cllvm-args=-sanitizer-coverage-trace-pc \
        -Cllvm-args=-sanitizer-coverage-trace-compares \
        -Cllvm-args=-max-loads-per-memcmp=0
    ;;
*)
    for name in $compared; do set -- "$@" "-fno-builtin-$name"; done
    case " $* " in
    *" -c "* | *" -S "* | *" -E "* | *" -M "* | *" -MM "* | *" -v "*) ;;
    *) set -- "$@" -Xlinker "$runtime" "$wraps" ;;
    esac
    exec "$@" -g -fsanitize-coverage=trace-pc,trace-cmp
    ;;
esac
