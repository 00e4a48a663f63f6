#include "sim/watch/trace/format.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "sim/watch/trace/fake_layer.h"

namespace fisim::trace {
namespace {

using ::testing::HasSubstr;

constexpr api::ObjectId kClient = FakeLayer::kClient;
constexpr api::ObjectId kServer = FakeLayer::kServer;

std::string Everything(FakeLayer& layer) {
  return FormatEvents(layer, layer.recorder().Recent());
}

TEST(Format, GivesALinePerEvent) {
  FakeLayer layer;
  layer.Post({kServer, 1}, api::Call::kTrecv, 42);
  layer.Post({kClient, 3}, api::Call::kTsend, 42);
  layer.Match(1, 3, 42);
  layer.Add(api::Event::kRead, {kServer, 1}, FI_ETRUNC);
  layer.recorder().Record({.type = api::Event::kCrash, .tag = 1});
  EXPECT_EQ(Everything(layer), R"(client/ep0         open
server/ep0         open
server/ep0 #1      post       fi_trecv, tag 0x2a, 64 bytes
client/ep0 #3      post       fi_tsend, to server/ep0, tag 0x2a, 64 bytes
server/ep0 #1      match      from client/ep0 #3, tag 0x2a, 64 bytes
server/ep0 #1      completion FI_ETRUNC
server             crash
)");
}

TEST(Format, FallsBackOnNumbers) {
  FakeLayer layer;
  layer.recorder().set_glossary(nullptr);
  layer.Post({api::ObjectId{9}, 1}, api::Call::kSend, 0);
  EXPECT_THAT(Everything(layer),
              HasSubstr("object 9 #1        post       fi_send, to fi_addr 2"));
}

TEST(LastEvents, FollowsAnOperationToItsTarget) {
  FakeLayer layer;
  layer.Post({kClient, 1}, api::Call::kTsend, 1);
  layer.Post({kClient, 2}, api::Call::kTsend, 2);
  layer.Match(1, 2, 2);
  layer.Match(2, 1, 1);
  layer.Add(api::Event::kRead, {kClient, 2});
  const api::OperationId second[] = {{kClient, 2}};
  EXPECT_EQ(LastEvents(layer, second, 9).size(), 3);
  EXPECT_EQ(FormatEvents(layer, LastEvents(layer, second, 2)),
            "server/ep0 #1      match      from client/ep0 #2, tag 0x2, 64 "
            "bytes\nclient/ep0 #2      completion\n");
  const api::OperationId server[] = {{kServer}};
  EXPECT_EQ(LastEvents(layer, server, 9).size(), 3);
}

TEST(Recorder, KeepsOnlyTheLatestEventsInOrder) {
  FakeLayer layer;
  constexpr uint32_t kLast = 3 * api::Recorder::kCapacity;
  for (uint32_t i = 1; i < kLast; ++i)
    layer.Add(api::Event::kRead, {kClient, i});
  for (int i = 0; i < 3; ++i) layer.PostInVain({kClient, kLast}, true);
  const std::vector<api::Event> recent = layer.recorder().Recent();
  EXPECT_LE(recent.size(), api::Recorder::kCapacity);
  EXPECT_TRUE(std::ranges::is_sorted(recent, {}, &api::Event::number));
  EXPECT_EQ(recent.back().number, kLast);
}

TEST(Recorder, RetryLoopsPushNoHistoryOut) {
  FakeLayer layer;
  for (int i = 0; i < 5000; ++i) {
    layer.PostInVain({kClient, 1}, /*by_fault=*/true);
    layer.PostInVain({kServer, 1});
  }
  EXPECT_EQ(layer.recorder().count(), 7);
  EXPECT_THAT(Everything(layer),
              HasSubstr("server/ep0 #1      refuse     fi_tsend, -FI_EAGAIN, "
                        "5000 times"));
}

}  // namespace
}  // namespace fisim::trace
