#!/bin/sh
# Starts the program of the same name in a bundle's libexec. It gets the bundle's
# C library only where the host's is older.
self=$(readlink -f "$0")
root=${self%/bin/*}
program=$root/libexec/${self##*/}
libraries=$root/lib:$root/lib/libfabric${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

if { cat "$root/lib/system/version" && getconf GNU_LIBC_VERSION; } | sort -C -V; then
  LD_LIBRARY_PATH=$libraries exec "$program" "$@"
fi
exec "$root/libexec/ld.so" --library-path "$root/lib/system:$libraries" "$program" "$@"
