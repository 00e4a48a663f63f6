#!/bin/sh
# Fails if docs/rules.md ($2) is not what the rule table gives ($1).
"$1" | diff -u "$2" - || {
  echo "Run: bazel run //sim/watch/check:rule_reference > docs/rules.md"
  exit 1
}
