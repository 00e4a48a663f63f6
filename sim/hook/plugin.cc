// One file registers one provider, so the hook needs a file of its own. Its
// code is in libsim-fi.so, which holds the process's one simulator.

#include <rdma/providers/fi_prov.h>

#include "sim/watch/hook/hook.h"

extern "C" FI_EXT_INI { return fisim::Hook::Provider(); }
