// These cases pass on any provider.

#include "fisim/mock.h"

#include "fisim/testing.h"

namespace fisim {
namespace {

using ::testing::_;
using ::testing::AnyNumber;
using ::testing::DoDefault;
using ::testing::HasSubstr;
using ::testing::Return;

// The code under test, which knows nothing of the mock.
void SendTag(Endpoint& endpoint, fi_addr_t peer, uint64_t tag) {
  Buffer& buffer = endpoint.NewBuffer("hello");
  void* context = endpoint.NewContext();
  ASSERT_EQ(endpoint.Post([&] {
    return fi_tsend(endpoint.ep(), buffer.message(), buffer.message_size(),
                    buffer.desc(), peer, tag, context);
  }),
            0);
  EXPECT_THAT(endpoint.Await(context), Succeeded());
}

void ReceiveTag(Endpoint& endpoint, uint64_t tag) {
  EXPECT_THAT(endpoint.Recv({.tag = tag}), HasBytes("hello"));
}

FABRIC_TEST(Mock, OverridesOneCallAndPassesTheRestOn) {
  fabric.Rank("server", [](Rank& self) { ReceiveTag(self.Open(), 7); });
  fabric.Rank("client", [](Rank& self) {
    Endpoint& endpoint = self.Open();
    Mock mock(endpoint);
    EXPECT_CALL(mock, fi_tsend(endpoint.ep(), _, _, _, _, 7, _))
        .Times(testing::AtLeast(2))
        .WillOnce(Return(-FI_EAGAIN))
        .WillRepeatedly(DoDefault());
    SendTag(endpoint, endpoint.Peer("server"), 7);
  });
}

FABRIC_TEST(Mock, AnActionMayMakeTheCallItself) {
  fabric.Rank("server", [](Rank& self) { ReceiveTag(self.Open(), 8); });
  fabric.Rank("client", [](Rank& self) {
    Endpoint& endpoint = self.Open();
    Mock mock(endpoint);
    ON_CALL(mock, fi_tsend)
        .WillByDefault([](fid_ep* ep, const void* data, size_t bytes,
                          void* desc, fi_addr_t peer, uint64_t tag,
                          void* context) {
          return fi_tsend(ep, data, bytes, desc, peer, tag + 1, context);
        });
    SendTag(endpoint, endpoint.Peer("server"), 7);
  });
}

// libfabric's own fi_cq_read calls fi_cq_readfrom.
FABRIC_TEST(Mock, CountsOnlyTheApplicationsCalls) {
  fabric.Rank("alone", [](Rank& self) {
    Endpoint& endpoint = self.Open();
    testing::StrictMock<MockOps> mock(endpoint);
    EXPECT_CALL(mock, fi_cq_read)
        .WillOnce(Return(-FI_EIO))
        .WillOnce(DoDefault());
    fi_cq_tagged_entry entry;
    EXPECT_THAT(fi_cq_read(endpoint.rx_cq(), &entry, 1), Returned(-FI_EIO));
    EXPECT_THAT(fi_cq_read(endpoint.rx_cq(), &entry, 1), Returned(-FI_EAGAIN));
  });
}

FABRIC_TEST(Mock, FollowsWhatIsOpenedAndOrdersItsCalls) {
  fabric.Rank("alone", [](Rank& self) {
    Endpoint& other = self.Open();
    Mock mock(&other.domain()->fid);
    {
      const testing::InSequence in_order;
      EXPECT_CALL(mock, fi_endpoint);
      EXPECT_CALL(mock, fi_ep_bind(_, _, FlagsAre(0)));
      EXPECT_CALL(mock, fi_ep_bind(_, _, HasFlags(FI_RECV)));
      EXPECT_CALL(mock, fi_enable);
      EXPECT_CALL(mock, fi_getname);
      EXPECT_CALL(mock, fi_close).WillOnce(Return(-FI_EBUSY));
      EXPECT_CALL(mock, fi_close);
    }
    const InfoPtr info = self.GetInfo(*self.Hints());
    fid_ep* ep = nullptr;
    ASSERT_EQ(fi_endpoint(other.domain(), info.get(), &ep, nullptr), 0);
    ASSERT_EQ(fi_ep_bind(ep, &other.av()->fid, 0), 0);
    ASSERT_EQ(fi_ep_bind(ep, &other.rx_cq()->fid, FI_TRANSMIT | FI_RECV), 0);
    ASSERT_EQ(fi_enable(ep), 0);
    char name[256];
    size_t size = sizeof name;
    EXPECT_EQ(fi_getname(&ep->fid, name, &size), 0);
    EXPECT_EQ(fi_close(&ep->fid), -FI_EBUSY);
    EXPECT_EQ(fi_close(&ep->fid), 0);
  });
}

FABRIC_TEST(Mock, MayEndBeforeOrAfterItsObjects) {
  fabric.Rank("alone", [](Rank& self) {
    Endpoint& endpoint = self.Open();
    {
      Mock first(endpoint);
      ON_CALL(first, fi_tsend).WillByDefault(Return(-FI_EIO));
    }
    void* receive = endpoint.PostRecv({.tag = 1});
    SendTag(endpoint, endpoint.Peer("alone"), 1);
    EXPECT_THAT(endpoint.Await(receive), HasTag(1));

    Mock second(endpoint);
    EXPECT_CALL(second, fi_close).Times(AnyNumber());
    EXPECT_CALL(second, fi_close(&endpoint.ep()->fid));
    endpoint.Close();
  });
}

TEST(Mock, AnUnmetExpectationFailsTheCase) {
  const Outcome outcome = RunCase([](Fabric& fabric) {
    fabric.Rank("idle", [](Rank& self) {
      Mock mock(self.Open());
      EXPECT_CALL(mock, fi_tsend);
    });
  });
  EXPECT_THAT(outcome.Report(), HasSubstr("never called"));
}

}  // namespace
}  // namespace fisim
