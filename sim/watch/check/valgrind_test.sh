#!/bin/sh
# The checker must find each early free, and give Valgrind nothing to report.
exec valgrind --quiet --error-exitcode=1 "$1"
