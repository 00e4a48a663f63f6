#include "sim/decide/choice/values.h"

#include <rdma/fi_errno.h>

#include <cstring>
#include <initializer_list>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sim/util/text.h"

namespace fisim::choice {
namespace {

using api::Kind;

// The errnos that libfabric adds to the system's, and the system's aliases.
constexpr std::pair<absl::string_view, int> kOtherErrnos[] = {
    {"EOTHER", FI_EOTHER},
    {"ETOOSMALL", FI_ETOOSMALL},
    {"EOPBADSTATE", FI_EOPBADSTATE},
    {"EAVAIL", FI_EAVAIL},
    {"EBADFLAGS", FI_EBADFLAGS},
    {"ENOEQ", FI_ENOEQ},
    {"EDOMAIN", FI_EDOMAIN},
    {"ENOCQ", FI_ENOCQ},
    {"ECRC", FI_ECRC},
    {"ETRUNC", FI_ETRUNC},
    {"ENOKEY", FI_ENOKEY},
    {"ENOAV", FI_ENOAV},
    {"EOVERRUN", FI_EOVERRUN},
    {"ENORX", FI_ENORX},
    // Older headers lack these two, and a script means the same with any.
    {"ENOMR", FI_ENORX + 1},
    {"EFIREWALLADDR", FI_ENORX + 2},
    {"EWOULDBLOCK", EWOULDBLOCK},
    {"ENOTSUP", ENOTSUP},
};
constexpr int kMaxErrno = 4095;

CallSet OfKinds(std::initializer_list<Kind> kinds) {
  CallSet calls;
  for (size_t i = 0; api::IsTransfer(static_cast<api::Call>(i)); ++i) {
    for (const Kind kind : kinds) {
      if (api::KindOf(static_cast<api::Call>(i)) == kind) calls.set(i);
    }
  }
  return calls;
}

std::optional<CallSet> Family(absl::string_view name) {
  if (name == "send") return OfKinds({Kind::kSend});
  if (name == "tsend") return OfKinds({Kind::kTaggedSend});
  if (name == "recv") return OfKinds({Kind::kRecv});
  if (name == "trecv") return OfKinds({Kind::kTaggedRecv});
  if (name == "read") return OfKinds({Kind::kRead});
  if (name == "write") return OfKinds({Kind::kWrite});
  if (name == "rma") return OfKinds({Kind::kRead, Kind::kWrite});
  if (name == "atomic") {
    return OfKinds({Kind::kAtomic, Kind::kFetchAtomic, Kind::kCompareAtomic});
  }
  if (name == "tx") return Transmits();
  if (name == "rx") return Transfers() & ~Transmits();
  if (name == "any") return Transfers();
  return std::nullopt;
}

}  // namespace

CallSet Transmits() {
  static const CallSet calls =
      OfKinds({Kind::kSend, Kind::kTaggedSend, Kind::kRead, Kind::kWrite,
               Kind::kAtomic, Kind::kFetchAtomic, Kind::kCompareAtomic});
  return calls;
}

CallSet Transfers() {
  static const CallSet calls =
      Transmits() | OfKinds({Kind::kRecv, Kind::kTaggedRecv});
  return calls;
}

std::optional<uint64_t> ParseNumber(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view digits = lower;
  uint64_t number = 0;
  if (absl::StartsWith(digits, "0x")) return util::ParseUnsigned(digits);
  const bool binary = absl::ConsumeSuffix(&digits, "ib");
  const int shift = absl::ConsumeSuffix(&digits, "k")   ? 10
                    : absl::ConsumeSuffix(&digits, "m") ? 20
                    : absl::ConsumeSuffix(&digits, "g") ? 30
                                                        : 0;
  if ((binary && shift == 0) || !absl::SimpleAtoi(digits, &number) ||
      number > kUnlimited >> shift) {
    return std::nullopt;
  }
  return number << shift;
}

std::optional<Range> ParseRange(absl::string_view text) {
  const size_t dots = text.find("..");
  const absl::string_view low = text.substr(0, dots);
  const absl::string_view high =
      dots == absl::string_view::npos ? text : text.substr(dots + 2);
  const std::optional<uint64_t> first = low.empty() ? 0 : ParseNumber(low);
  const std::optional<uint64_t> last =
      high.empty() ? kUnlimited : ParseNumber(high);
  if (!first || !last || *first > *last) return std::nullopt;
  return Range{*first, *last};
}

std::optional<double> ParseProbability(absl::string_view text) {
  const double scale = absl::ConsumeSuffix(&text, "%") ? 100 : 1;
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || !(number > 0 && number <= scale)) {
    return std::nullopt;
  }
  return number / scale;
}

std::optional<absl::Duration> ParseSpan(absl::string_view text) {
  absl::Duration span;
  if (!absl::ParseDuration(text, &span) || span < absl::ZeroDuration() ||
      span == absl::InfiniteDuration()) {
    return std::nullopt;
  }
  return span;
}

std::optional<int> ParseErrno(absl::string_view text) {
  const std::string upper = absl::AsciiStrToUpper(absl::StripPrefix(text, "-"));
  const absl::string_view name = absl::StripPrefix(upper, "FI_");
  if (int number = 0; absl::SimpleAtoi(name, &number)) {
    if (number < 1 || number > kMaxErrno) return std::nullopt;
    return number;
  }
  for (const auto& [known, number] : kOtherErrnos) {
    if (name == known) return number;
  }
  for (int number = 1; number < FI_ERRNO_OFFSET; ++number) {
    const char* known = strerrorname_np(number);
    if (known != nullptr && name == known) return number;
  }
  return std::nullopt;
}

std::optional<CallSet> ParseCalls(absl::string_view text) {
  CallSet calls;
  for (absl::string_view name :
       absl::StrSplit(absl::AsciiStrToLower(text), ',')) {
    if (const std::optional<CallSet> family = Family(name)) {
      calls |= *family;
    } else if (const std::optional<api::Call> call = api::CallNamed(
                   absl::StrCat("fi_", absl::StripPrefix(name, "fi_")))) {
      calls.set(static_cast<size_t>(*call));
    } else {
      return std::nullopt;
    }
  }
  return calls;
}

}  // namespace fisim::choice
