// GoogleMock matchers for completions, error entries and findings. Their
// messages give flags and error codes by name.
//
//   EXPECT_THAT(entry, AllOf(HasFlags(FI_TAGGED | FI_RECV), HasTag(7)));
//   EXPECT_THAT(error_entry, FailedWith(FI_ETRUNC));
//   EXPECT_THAT(fi_cq_read(cq, &entry, 1), Returned(-FI_EAVAIL));
//   EXPECT_THAT(outcome.findings, Contains(IsError("op-outside-caps")));
//
// An entry is a fisim::Completion, or any of libfabric's fi_cq_*entry that has
// the field in question. HasContext, HasTag and HasData also take the fi_msg*
// structs, for use with Pointee in an EXPECT_CALL.
#ifndef FISIM_MATCHERS_H_
#define FISIM_MATCHERS_H_

#include <gmock/gmock.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_errno.h>

#include <cstdint>
#include <ostream>
#include <string>
#include <utility>

#include "fisim/endpoint.h"
#include "fisim/finding.h"

// GoogleTest prints entries with these.
void PrintTo(const fi_cq_entry& entry, std::ostream* out);
void PrintTo(const fi_cq_msg_entry& entry, std::ostream* out);
void PrintTo(const fi_cq_data_entry& entry, std::ostream* out);
void PrintTo(const fi_cq_tagged_entry& entry, std::ostream* out);
void PrintTo(const fi_cq_err_entry& entry, std::ostream* out);
void PrintTo(const fi_eq_err_entry& entry, std::ostream* out);

namespace fisim {
namespace internal {

// Matches whatever `read` can take one field from.
template <typename Field, typename Read>
class FieldMatcher {
 public:
  using is_gtest_matcher = void;

  FieldMatcher(const char* name, Read read, testing::Matcher<Field> matcher)
      : name_(name), read_(read), matcher_(std::move(matcher)) {}

  template <typename Whole>
  bool MatchAndExplain(const Whole& whole,
                       testing::MatchResultListener* listener) const {
    return matcher_.MatchAndExplain(read_(whole), listener);
  }
  void DescribeTo(std::ostream* out) const {
    matcher_.DescribeTo(&(*out << name_));
  }
  void DescribeNegationTo(std::ostream* out) const {
    matcher_.DescribeNegationTo(&(*out << name_));
  }

 private:
  const char* name_;
  Read read_;
  testing::Matcher<Field> matcher_;
};

inline constexpr auto kFlagsOf = [](const auto& whole) -> uint64_t {
  if constexpr (requires { whole.flags; }) {
    return whole.flags;
  } else {
    return whole;
  }
};

inline constexpr auto kErrorOf = [](const auto& entry) -> int {
  if constexpr (requires { entry.error; }) {
    return entry.error;
  } else if constexpr (requires { entry.err; }) {
    return entry.err;
  } else {
    static_assert(
        requires { entry.op_context; }, "this is no entry");
    return 0;
  }
};

inline constexpr auto kContextOf = [](const auto& whole) -> const void* {
  if constexpr (requires { whole.op_context; }) {
    return whole.op_context;
  } else {
    return whole.context;
  }
};

// Of the bits in `mask`, exactly `flags` are set.
testing::Matcher<uint64_t> Flags(uint64_t flags, uint64_t mask);
testing::Matcher<int> Error(int error);

}  // namespace internal

// -- Flags: of an entry, or the `flags` argument of a mocked call --

inline auto HasFlags(uint64_t flags) {
  return internal::FieldMatcher("", internal::kFlagsOf,
                                internal::Flags(flags, flags));
}
inline auto LacksFlags(uint64_t flags) {
  return internal::FieldMatcher("", internal::kFlagsOf,
                                internal::Flags(0, flags));
}
inline auto FlagsAre(uint64_t flags) {
  return internal::FieldMatcher("", internal::kFlagsOf,
                                internal::Flags(flags, ~uint64_t{0}));
}

// -- Entries --

inline auto Succeeded() {
  return internal::FieldMatcher("", internal::kErrorOf, internal::Error(0));
}
// `error` is positive, as in an error entry: FI_ETRUNC. Also for an EQ's.
inline auto FailedWith(int error) {
  return internal::FieldMatcher("", internal::kErrorOf, internal::Error(error));
}

inline auto HasContext(testing::Matcher<const void*> context) {
  return internal::FieldMatcher("has a context that ", internal::kContextOf,
                                std::move(context));
}
inline auto HasTag(testing::Matcher<uint64_t> tag) {
  return internal::FieldMatcher(
      "has a tag that ", [](const auto& whole) { return whole.tag; },
      std::move(tag));
}
inline auto HasLength(testing::Matcher<size_t> length) {
  return internal::FieldMatcher(
      "has a length that ", [](const auto& entry) { return entry.len; },
      std::move(length));
}
// The bytes that were cut off: fi_cq_err_entry::olen.
inline auto HasOverflow(testing::Matcher<size_t> length) {
  return internal::FieldMatcher(
      "has an overflow that ", [](const auto& entry) { return entry.olen; },
      std::move(length));
}
// The field counts only under FI_REMOTE_CQ_DATA, which HasFlags can ask for.
inline auto HasData(testing::Matcher<uint64_t> data) {
  return internal::FieldMatcher(
      "has CQ data that ", [](const auto& whole) { return whole.data; },
      std::move(data));
}

testing::Matcher<const Completion&> HasSource(
    const testing::Matcher<fi_addr_t>& source);
testing::Matcher<const Completion&> HasBytes(
    const testing::Matcher<const std::string&>& bytes);

// -- What a call returns: a count, or a negative code --

testing::Matcher<ssize_t> Returned(ssize_t result);

// -- Findings. `text` is matched against the whole finding, as it is printed --

testing::Matcher<const Finding&> IsFinding(
    const std::string& rule,
    const testing::Matcher<const std::string&>& text = testing::_);
testing::Matcher<const Finding&> IsError(
    const std::string& rule,
    const testing::Matcher<const std::string&>& text = testing::_);
testing::Matcher<const Finding&> IsWarning(
    const std::string& rule,
    const testing::Matcher<const std::string&>& text = testing::_);

}  // namespace fisim

#endif  // FISIM_MATCHERS_H_
