#include "sim/trace/entry.h"

#include <iterator>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace fisim::trace {
namespace {

constexpr absl::string_view kTypeNames[] = {
    "open",       "close", "listen", "post",   "refuse",     "fault",
    "unexpected", "match", "access", "finish", "completion", "crash"};
static_assert(std::size(kTypeNames) == kEventTypeCount);

std::string Numbered(absl::string_view name, uint32_t number) {
  return number == 0 ? std::string(name) : absl::StrCat(name, " #", number);
}

bool Transmits(const Entry& entry) {
  const std::optional<api::Call> call = api::CallNamed(entry.call);
  return entry.type == Event::kPost && call.has_value() &&
         !api::IsReceive(api::KindOf(*call));
}

}  // namespace

absl::string_view Name(Event::Type type) { return kTypeNames[type]; }

std::string Describe(const Entry& entry) {
  std::vector<std::string> parts;
  if (!entry.call.empty()) parts.push_back(entry.call);
  if (!entry.peer.empty()) {
    parts.push_back(absl::StrCat(Transmits(entry) ? "to " : "from ",
                                 Numbered(entry.peer, entry.peer_number)));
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

  std::string line =
      absl::StrFormat("%-18s %-10s %s", Numbered(entry.object, entry.number),
                      Name(entry.type), absl::StrJoin(parts, ", "));
  absl::StripTrailingAsciiWhitespace(&line);
  return line;
}

}  // namespace fisim::trace
