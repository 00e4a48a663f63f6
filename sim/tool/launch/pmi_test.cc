#include "sim/tool/launch/pmi.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fisim::launch {
namespace {

using ::testing::HasSubstr;

// Three ranks of two programs, two to a node.
class PmiTest : public ::testing::Test {
 protected:
  std::string Heard(uint32_t rank) { return std::exchange(heard_[rank], ""); }
  std::string Ask(uint32_t rank, const std::string& bytes) {
    server_.Receive(rank, bytes);
    return Heard(rank);
  }
  static std::string Second(const std::string& text) {
    return absl::StrFormat("%-6d%s", text.size(), text);
  }

  std::vector<std::string> heard_{3};
  PmiServer server_{{.name = "job", .programs = {0, 0, 1}, .ranks_per_node = 2},
                    [this](uint32_t rank, absl::string_view bytes) {
                      heard_[rank] += std::string(bytes);
                    }};
};

TEST_F(PmiTest, TellsARankOfItsJob) {
  EXPECT_EQ(Ask(2, "cmd=get_appnum\n"), "cmd=appnum rc=0 appnum=1\n");
  EXPECT_THAT(Ask(0, "cmd=get kvsname=job key=PMI_process_mapping\n"),
              HasSubstr(" value=(vector,(0,2,2))\n"));
  EXPECT_THAT(Ask(2, Second("cmd=fullinit;pmirank=2;")),
              HasSubstr(";rank=2;size=3;appnum=1;"));
}

TEST_F(PmiTest, TakesRequestsInPiecesAndTogether) {
  EXPECT_EQ(Ask(0, "cmd=put key=a val"), "");
  EXPECT_EQ(Ask(0, "ue=b=c\ncmd=get key=a\ncmd=get key=x\n"),
            "cmd=put_result rc=0\n"
            "cmd=get_result rc=0 found=TRUE value=b=c\n"
            "cmd=get_result rc=-1 found=FALSE\n");
  const std::string request = Second("cmd=kvs-get;thrid=0x10;key=a;");
  EXPECT_EQ(Ask(1, request.substr(0, 9)), "");
  EXPECT_EQ(
      Ask(1, request.substr(9)),
      Second("cmd=kvs-get-response;thrid=0x10;rc=0;found=TRUE;value=b=c;"));
}

TEST_F(PmiTest, ABarrierWaitsForAll) {
  EXPECT_EQ(Ask(0, "cmd=barrier_in\n"), "");
  EXPECT_EQ(Ask(1, Second("cmd=kvs-fence;")), "");
  EXPECT_EQ(Ask(2, "cmd=barrier_in\n"), "cmd=barrier_out rc=0\n");
  EXPECT_EQ(Heard(0), "cmd=barrier_out rc=0\n");
  EXPECT_EQ(Heard(1), Second("cmd=kvs-fence-response;rc=0;"));
}

TEST_F(PmiTest, ANodesValuesAreItsOwn) {
  EXPECT_EQ(Ask(1, Second("cmd=info-getnodeattr;key=k;wait=TRUE;")), "");
  Ask(0, Second("cmd=info-putnodeattr;key=k;value=v;"));
  EXPECT_THAT(Heard(1), HasSubstr(";value=v;"));
  EXPECT_THAT(Ask(2, Second("cmd=info-getnodeattr;key=k;wait=FALSE;")),
              HasSubstr(";found=FALSE;"));
}

TEST_F(PmiTest, ANameIsPublishedUntilItIsWithdrawn) {
  Ask(0, "cmd=publish_name service=s port=p\n");
  EXPECT_THAT(Ask(1, "cmd=lookup_name service=s\n"), HasSubstr("rc=0 port=p"));
  Ask(0, "cmd=unpublish_name service=s\n");
  EXPECT_THAT(Ask(1, "cmd=lookup_name service=s\n"), HasSubstr("rc=1"));
}

}  // namespace
}  // namespace fisim::launch
