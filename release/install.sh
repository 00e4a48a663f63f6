#!/usr/bin/env bash
# Unpacks the release tarball into a prefix.
set -euo pipefail

if (($# != 2)) || [[ -z $2 || $2 == -* ]]; then
  echo "usage: bazel run //:install -- PREFIX" >&2
  exit 2
fi
tarball=$(realpath "$1")
cd "${BUILD_WORKING_DIRECTORY:-.}"
mkdir -p "$2"
# A prefix's directories, and links to directories, stay as they are.
tar --extract --file "$tarball" --directory "$2" --strip-components=1 \
  --no-same-owner --no-overwrite-dir --keep-directory-symlink
cd "$2"
echo "Installed fisim in $PWD"
