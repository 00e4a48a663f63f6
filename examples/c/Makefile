# Usage: PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make check

CFLAGS += -g -Wall -Wextra $(shell pkg-config --cflags libfabric)
LDLIBS += $(shell pkg-config --libs libfabric)
FI_SIM = $(shell pkg-config --variable=fi_sim fisim)

hello: hello.c

.PHONY: check
check: hello
	$(FI_SIM) run -- ./hello
	$(FI_SIM) run --seeds 3 -- ./hello
