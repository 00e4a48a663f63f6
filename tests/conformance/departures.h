// Where real providers, and the profiles that model them, depart from the man
// pages. A case that meets a departure is skipped with its row as the reason;
// CONFORMANCE_RUN_DEPARTURES=1 runs it all the same.
#ifndef TESTS_CONFORMANCE_DEPARTURES_H_
#define TESTS_CONFORMANCE_DEPARTURES_H_

#include <span>

#include "absl/strings/string_view.h"

namespace fisim::conformance {

struct Departure {
  // fnmatch patterns, separated by spaces. The simulator under a profile goes
  // by "profile:NAME".
  absl::string_view providers;
  absl::string_view cases;
  absl::string_view page;
  absl::string_view what;
  // A place in libfabric's source, or what a run showed.
  absl::string_view evidence;

  bool Covers(absl::string_view test) const;
};

std::span<const Departure> Departures();

// `test` is "Suite.Name". Null if the provider should pass it.
const Departure* FindDeparture(absl::string_view provider,
                               absl::string_view test);

}  // namespace fisim::conformance

#endif  // TESTS_CONFORMANCE_DEPARTURES_H_
