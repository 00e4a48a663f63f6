#!/usr/bin/env bash
# Packs programs and plugins with every library that they need but libfabric,
# which must be the cluster's own.
# Usage: bundle.sh NAME.tar.gz START_SCRIPT FILE...
set -euo pipefail
archive=$1
start=$2
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=$(basename "$archive" .tar.gz)
root=$work/$name
mkdir -p "$root"/{bin,libexec,lib/libfabric,lib/system}

# Usage: add_needs FILE
add_needs() {
  local needed path directory
  for needed in $(readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    case $needed in
      libfabric.so* | *-fi.so | ld-* | ld64*) continue ;;
      libc.so* | libm.so*) directory=lib/system ;;
      *) directory=lib ;;
    esac
    [[ ! -e $root/$directory/$needed ]] || continue
    path=$(ldd "$1" | awk -v name="$needed" '$1 == name { print $3 }')
    install -m 755 "$path" "$root/$directory/$needed"
    add_needs "$path"
  done
}

for file in "$@"; do
  base=$(basename "$file")
  if [[ $base == *.so ]]; then
    install -m 755 "$file" "$root/lib/libfabric/$base"
  elif [[ -e $root/bin/$base ]]; then
    echo "two programs of the bundle are named $base" >&2
    exit 1
  else
    install -m 755 "$file" "$root/libexec/$base"
    install -m 755 "$start" "$root/bin/$base"
  fi
  add_needs "$(realpath "$file")"
done

# An older libfabric also needs these, and they must be of one release with libc.
loader=$(realpath "$(readelf -l "$1" | sed -n 's/.*interpreter: \(.*\)\]/\1/p')")
install -m 755 "$loader" "$root/libexec/ld.so"
for library in libdl.so.2 libpthread.so.0 libresolv.so.2 librt.so.1 libutil.so.1; do
  install -m 755 "$(dirname "$loader")/$library" "$root/lib/system"
done
getconf GNU_LIBC_VERSION >"$root/lib/system/version"

tar --create --gzip --file "$archive" --directory "$work" --sort=name \
  --owner=0 --group=0 --numeric-owner "$name"
