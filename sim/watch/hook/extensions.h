// A provider's own tables of functions, from fi_open_ops. They take whatever
// object they are given for the provider's, and the application has only ours.
// So it gets a copy of the table, whose functions exchange each argument that
// is one of our handles, and call the provider's. Thread safe.
#ifndef SIM_WATCH_HOOK_EXTENSIONS_H_
#define SIM_WATCH_HOOK_EXTENSIONS_H_

namespace fisim::hook {

// Extensions get `real` in place of `ours`, until the exchange is ended.
void ExchangeInExtensions(const void* ours, void* real);
void EndExchange(const void* ours);

// What the application gets for `ops`: itself if it is no table of functions,
// and null if the process has too many of those.
void* WrapExtension(void* ops);

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_EXTENSIONS_H_
