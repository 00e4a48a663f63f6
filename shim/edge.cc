#include "shim/edge.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace fisim::shim {
namespace {

constexpr char kPlugin[] = "libsim-hook-fi.so";

// No key of the board is empty.
constexpr absl::string_view kScriptKey;

}  // namespace

bool Edge::Wanted(const Settings& settings) {
  return !settings.real_provider.empty() &&
         absl::StrContains(absl::NullSafeStringView(std::getenv("FI_HOOK")),
                           Hook::kName);
}

absl::Status Edge::MakeLoadable() {
  Dl_info simulator{};
  dladdr(Hook::Provider(), &simulator);
  const auto installed =
      std::filesystem::canonical(simulator.dli_fname).parent_path();
  if (exists(installed / kPlugin)) return absl::OkStatus();
  const auto built = installed.parent_path() / "hook";
  if (!exists(built / kPlugin)) {
    return absl::NotFoundError(absl::StrCat("FI_HOOK asks for ",
                                            (installed / kPlugin).string(),
                                            ", which is not there"));
  }
  const std::string path =
      absl::StrCat(std::getenv("FI_PROVIDER_PATH"), ":", built.string());
  setenv("FI_PROVIDER_PATH", path.c_str(), /*replace=*/1);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Edge>> Edge::Create(
    Settings settings, std::span<const std::string> suppressed, Peers* peers) {
  for (const std::string& rule : suppressed) {
    absl::StrAppend(&settings.suppress, settings.suppress.empty() ? "" : ",",
                    rule);
  }
  absl::StatusOr<std::unique_ptr<Hook>> hook = Hook::Create(settings);
  if (!hook.ok()) return hook.status();
  return std::make_unique<Edge>(*std::move(hook), peers);
}

absl::Status Edge::Inject(absl::string_view script, bool everywhere) {
  absl::Status status = hook_->Inject(script);
  if (status.ok() && everywhere && peers_ != nullptr) Send(kScriptKey, script);
  return status;
}

void Edge::Send(absl::string_view key, absl::string_view value) {
  const util::Hold lock(mutex_);
  peers_->Send(key, value);
}

void Edge::Poll(
    absl::FunctionRef<void(absl::string_view, absl::string_view)> receive) {
  const util::Hold lock(mutex_);
  peers_->Poll([&](absl::string_view key, absl::string_view value) {
    if (key == kScriptKey) {
      hook_->Inject(value).IgnoreError();  // Its sender has checked it.
    } else {
      receive(key, value);
    }
  });
}

}  // namespace fisim::shim
