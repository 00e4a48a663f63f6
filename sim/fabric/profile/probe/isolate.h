// Runs code that may hang or crash in a process of its own.
#ifndef SIM_FABRIC_PROFILE_PROBE_ISOLATE_H_
#define SIM_FABRIC_PROFILE_PROBE_ISOLATE_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sim/util/subprocess.h"

namespace fisim::probe {

// One end of the link between a parent and its child. Messages are any bytes.
class Link {
 public:
  explicit Link(int socket) : socket_(socket) {}

  void Send(absl::string_view message) const;
  // Nothing if the other end has gone, or is silent for that long.
  std::optional<std::string> Receive(absl::Duration timeout) const;

 private:
  int socket_;
};

// A forked process that calls `body` and exits. It never outlives its parent,
// which must have no other threads.
class Child {
 public:
  explicit Child(absl::FunctionRef<void(const Link&)> body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { Stop(); }

  Link link() const { return Link(process_.ok() ? (*process_)->socket() : -1); }

  // Ends it without letting it close anything.
  void Kill();
  // Gives it a moment to finish, kills it otherwise, and says what became of
  // it: "hangs", "crashes (Segmentation fault)" or "exits with 1".
  std::string Stop();

 private:
  const absl::StatusOr<std::unique_ptr<util::Subprocess>> process_;
};

}  // namespace fisim::probe

#endif  // SIM_FABRIC_PROFILE_PROBE_ISOLATE_H_
