#include "sim/trace/entry.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace fisim::trace {
namespace {

constexpr absl::string_view kTypeNames[] = {
    "open",       "close", "listen", "post",   "refuse",     "fault",
    "unexpected", "match", "access", "finish", "completion", "crash"};
static_assert(std::size(kTypeNames) == Event::kCrash + 1);

}  // namespace

bool Transmits(const Entry& entry) {
  const std::optional<api::Call> call = api::CallNamed(entry.call);
  return entry.type == Event::kPost && call.has_value() &&
         !api::IsReceive(api::KindOf(*call));
}

bool IsFailure(const Entry& entry) {
  return !entry.error.empty() && entry.error != "FI_ECANCELED" &&
         !(entry.type == Event::kRefuse && entry.error == "FI_EAGAIN");
}

absl::string_view Name(Event::Type type) { return kTypeNames[type]; }

std::optional<Event::Type> TypeNamed(absl::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name);
  if (found == std::end(kTypeNames)) return std::nullopt;
  return static_cast<Event::Type>(found - kTypeNames);
}

std::string ListOfTypes() { return absl::StrJoin(kTypeNames, ", "); }

std::string OperationName(absl::string_view object, uint32_t number) {
  return number == 0 ? std::string(object) : absl::StrCat(object, " #", number);
}

std::string Details(const Entry& entry) {
  std::vector<std::string> parts;
  if (!entry.call.empty()) parts.push_back(entry.call);
  if (!entry.peer.empty()) {
    parts.push_back(absl::StrCat(Transmits(entry) ? "to " : "from ",
                                 OperationName(entry.peer, entry.peer_number)));
  }
  if (entry.tag) parts.push_back(absl::StrCat("tag 0x", absl::Hex(*entry.tag)));
  if (entry.bytes) {
    parts.push_back(
        absl::StrCat(*entry.bytes, *entry.bytes == 1 ? " byte" : " bytes"));
  }
  if (!entry.error.empty()) {
    parts.push_back(
        absl::StrCat(entry.type == Event::kRefuse ? "-" : "", entry.error));
  }
  if (entry.times > 1) parts.push_back(absl::StrCat(entry.times, " times"));
  if (!entry.fault.empty()) parts.push_back(entry.fault);
  return absl::StrJoin(parts, ", ");
}

std::string Describe(const Entry& entry) {
  std::string line = absl::StrFormat("%-18s %-10s %s",
                                     OperationName(entry.object, entry.number),
                                     Name(entry.type), Details(entry));
  absl::StripTrailingAsciiWhitespace(&line);
  return line;
}

}  // namespace fisim::trace
