// //tests/hardware runs the whole command.

#include <gmock/gmock.h>

#include "sim/tool/rerun/compare.h"
#include "sim/tool/rerun/results.h"

namespace fisim::rerun {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

auto Case(const std::string& name, CaseResult::Status status,
          const std::string& text = "", const std::string& faults = "") {
  return FieldsAre(name, status, HasSubstr(text), _, faults, _, _);
}

CaseResult Failed(const std::string& text) {
  return {.name = "A.B", .status = CaseResult::kFailed, .text = text};
}

TEST(Results, ReadsGoogleTestsXml) {
  EXPECT_THAT(
      *ParseResults("\xef\xbb\xbf"
                    R"(<?xml version="1.0"?>
<testsuites><testsuite name="P/A">
  <testcase name="B/0" classname="P/A"/>
  <testcase name="C" classname="A">
    <failure message="short"><![CDATA[a.cc:3 <lost>]]></failure>
    <properties><property name="fisim_faults" value="drop&#x0A;hold"/></properties>
  </testcase>
  <testcase name="D" classname="A"><skipped message="no FI_RMA"/></testcase>
</testsuite></testsuites>)"),
      ElementsAre(Case("P/A.B/0", CaseResult::kPassed),
                  Case("A.C", CaseResult::kFailed, "<lost>", "drop\nhold"),
                  Case("A.D", CaseResult::kSkipped, "no FI_RMA")));
}

TEST(Results, ReadsGoogleTestsJson) {
  EXPECT_THAT(*ParseResults(R"({"testsuites": [{"name": "A", "testsuite": [
      {"name": "B", "result": "COMPLETED"},
      {"name": "C", "fisim_faults": "drop", "failures": [{"failure": "lost"}]}]}]})"),
              ElementsAre(Case("A.B", CaseResult::kPassed),
                          Case("A.C", CaseResult::kFailed, "lost", "drop")));
}

TEST(Results, FindsTheCasesOfAProgramThatDiedUnderBazel) {
  EXPECT_THAT(*ParseResults(R"(<testsuites><testsuite name="a/t">
<testcase name="a/t"><error message="exited with error code 139"/></testcase>
<system-out>Generated test.log:<![CDATA[
[ RUN      ] A.B
[       OK ] A.B (0 ms)
[ RUN      ] A.C
a.cc:3: Failure
[  FAILED  ] A.C (0 ms)
[ RUN      ] A.D
]]></system-out></testsuite></testsuites>)"),
              ElementsAre(Case("A.C", CaseResult::kFailed, "a.cc:3"),
                          Case("A.D", CaseResult::kFailed, "code 139")));
}

TEST(Results, RefusesOtherFiles) {
  for (const char* text : {"", "PASSED", "<html/>", "<testsuites>", "{}",
                           R"({"testsuites": [1]})"}) {
    EXPECT_THAT(ParseResults(text).status().ToString(),
                HasSubstr("not a result file"))
        << text;
  }
}

TEST(Compare, NeedsACauseInCommon) {
  const CaseResult hang = Failed("t.cc:9\nfi_sim: error[hang]: still");
  const CaseResult wrong =
      Failed("t.cc:9\nFailed\nx/t.cc:12: server: Expected");
  EXPECT_EQ(Compare({hang, Failed("timed out")}), Verdict::kReproduced);
  EXPECT_EQ(Compare({wrong, Failed("t.cc:9\n/y/t.cc:12: server: Value of")}),
            Verdict::kReproduced);
  EXPECT_EQ(Compare({hang, wrong}), Verdict::kFailedDifferently);
  EXPECT_EQ(Compare({hang, Failed("died of signal 11")}),
            Verdict::kFailedDifferently);
}

TEST(Compare, PrintsBothResults) {
  const CaseResult hang = Failed(
      "t.cc:9\nfi_sim: error[op-outside-caps]: x\nfi_sim: error[hang]: still");
  const Pair pairs[] = {
      {hang, Failed("t.cc:9\nfi_sim: error[hang]: still")},
      {Failed("t.cc:12\nExpected"), {.not_applied = "drop tsend\n"}},
      {hang, {.status = CaseResult::kSkipped, .text = "t.cc:1\nno FI_RMA\n"}}};
  EXPECT_EQ(SideBySide(pairs, "gni"),
            R"(case  on sim                               on gni
A.B   error[op-outside-caps], error[hang]  reproduced: error[hang]
A.B   t.cc:12                              not reproduced: it passed
                                             not applied: drop tsend
A.B   error[op-outside-caps], error[hang]  skipped: no FI_RMA
1 reproduced, 1 not reproduced, 1 skipped
)");
}

}  // namespace
}  // namespace fisim::rerun
