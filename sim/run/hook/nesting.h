// Tells a fabric that a provider opens for its own use from the application's.
#ifndef SIM_RUN_HOOK_NESTING_H_
#define SIM_RUN_HOOK_NESTING_H_

namespace fisim::hook {

// Whether the fi_fabric that is installing the hook was called from within
// another. `return_address` is that of the hook's entry point. It needs no
// symbols, so libfabric may have any name, or be part of the program.
bool IsWithinAnotherFiFabric(const void* return_address);

}  // namespace fisim::hook

#endif  // SIM_RUN_HOOK_NESTING_H_
