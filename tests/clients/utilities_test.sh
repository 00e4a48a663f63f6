#!/usr/bin/env bash
# libfabric's utilities, under the libfabric that the plugin was built with.
source tests/harness.sh
source tests/clients/utilities.sh

check_utilities ""
finish
