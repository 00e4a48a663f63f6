#include "fisim/matchers.h"

#include <gtest/gtest-spi.h>
#include <rdma/fi_tagged.h>

#include <vector>

namespace fisim {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr fi_cq_tagged_entry kReceived = {
    .flags = FI_TAGGED | FI_RECV, .len = 5, .data = 9, .tag = 0x2a};
constexpr fi_cq_err_entry kTruncated = {
    .flags = FI_MSG | FI_RECV, .olen = 3, .err = FI_ETRUNC};

TEST(Matchers, TakeEveryFormOfEntry) {
  int context = 0;
  EXPECT_THAT(fi_cq_entry{&context}, AllOf(Succeeded(), HasContext(&context)));
  EXPECT_THAT(kReceived, AllOf(HasFlags(FI_RECV), LacksFlags(FI_SEND),
                               HasTag(0x2a), HasLength(Gt(4)), HasData(9)));
  EXPECT_THAT(kTruncated, AllOf(FailedWith(FI_ETRUNC), HasOverflow(3)));
  EXPECT_THAT(fi_eq_err_entry{.err = FI_EIO}, FailedWith(FI_EIO));
  const Completion completion{.context = &context, .source = 2, .bytes = "hi"};
  EXPECT_THAT(completion, AllOf(Succeeded(), HasContext(&context), FlagsAre(0),
                                HasSource(2), HasBytes("hi")));
  EXPECT_THAT(fi_msg_tagged{.tag = 7}, HasTag(7));
  EXPECT_THAT(FI_INJECT | FI_MORE, HasFlags(FI_MORE));
}

TEST(Matchers, TurnDownWhatDiffers) {
  EXPECT_THAT(kReceived,
              Not(testing::AnyOf(HasFlags(FI_RECV | FI_MSG), FlagsAre(FI_RECV),
                                 LacksFlags(FI_RECV | FI_SEND), HasTag(1),
                                 HasLength(4), HasData(8), FailedWith(FI_EIO),
                                 HasContext(&kReceived))));
  EXPECT_THAT(Completion{.error = FI_EIO},
              Not(testing::AnyOf(Succeeded(), FailedWith(FI_ETRUNC),
                                 HasSource(2), HasBytes("hi"))));
}

TEST(Matchers, NameFlagsAndCodes) {
  EXPECT_NONFATAL_FAILURE(
      EXPECT_THAT(kReceived, FlagsAre(FI_MSG | FI_RECV)),
      "Expected: has just the flags FI_MSG | FI_RECV\n"
      "  Actual: {context: 0; flags: FI_TAGGED | FI_RECV; len: 5; tag: 0x2a; "
      "data: 0x9} (of type fi_cq_tagged_entry), which lacks FI_MSG and has "
      "FI_TAGGED");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(kTruncated, Succeeded()),
                          "which failed with FI_ETRUNC");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(FI_MORE, HasFlags(FI_INJECT)),
                          "which lacks FI_INJECT");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(-FI_EAVAIL, Returned(-FI_EAGAIN)),
                          "Expected: is -FI_EAGAIN\n  Actual: -259 (of type "
                          "int), which is -FI_EAVAIL");
}

TEST(Matchers, SelectFindings) {
  const std::vector<Finding> findings = {
      {.rule = "op-outside-caps", .summary = "fi_write needs FI_WRITE"}};
  EXPECT_THAT(findings, Contains(IsFinding("op-outside-caps")));
  EXPECT_THAT(findings,
              Contains(IsError("op-outside-caps", HasSubstr("FI_WRITE"))));
  EXPECT_THAT(findings, Not(Contains(IsWarning("op-outside-caps"))));
  EXPECT_THAT(findings, Not(Contains(IsError("op-outside-caps", "other"))));
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(findings, Contains(IsError("hang"))),
                          "error[op-outside-caps]: fi_write needs FI_WRITE");
}

}  // namespace
}  // namespace fisim
