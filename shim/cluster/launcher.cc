#include "shim/cluster/launcher.h"

#include "absl/strings/str_cat.h"

namespace fisim::cluster {

// The launcher keeps every key to the end, so a process with nothing to say
// puts none.
absl::StatusOr<std::vector<std::string>> Launcher::Exchange(
    absl::string_view bytes) {
  ++round_;
  const auto key_of = [this](int process) {
    return absl::StrCat("fisim-", round_, "-", process);
  };
  if (status_.ok() && !bytes.empty()) status_ = Put(key_of(index()), bytes);
  if (status_.ok()) status_ = Fence();
  std::vector<std::string> all;
  for (int process = 0; process < size() && status_.ok(); ++process) {
    const absl::StatusOr<std::string> got =
        process == index() ? std::string(bytes) : Get(process, key_of(process));
    status_ = got.status();
    all.push_back(got.value_or(""));
  }
  if (!status_.ok()) return status_;
  return all;
}

}  // namespace fisim::cluster
