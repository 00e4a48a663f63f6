// Operations that end before their time: by fi_cancel, by fi_close, or by a
// fault.

#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

void CalmProfile(Fabric& fabric) {
  OwnProfile(fabric).eager_limit = 4;
  fabric.UseSeed(std::nullopt);
}

// Cancels a send of `text`, which the target must then never get.
void CancelSend(const Pair& pair, absl::string_view text,
                absl::string_view repair = "") {
  pair(
      {.order = FI_ORDER_SAS},
      [&](Side& me) {
        void* send = me->PostSend(me.peer, text);
        me.ExpectQuiet();
        EXPECT_EQ(fi_cancel(&me.ep->fid, send), 0);
        EXPECT_EQ(me->Await(send).error, FI_ECANCELED);
        if (!repair.empty()) me.self.fabric().Inject(repair);
        me.Barrier();
        me->Send(me.peer, "next");
      },
      [](Side& me) {
        me.Barrier();
        EXPECT_EQ(me->Recv().bytes, "next");
      });
}

CONFORMANCE_TEST(Cancel, TakesBackASendThatNoReceiveHasMatched) {
  OwnProfile(fabric).eager_limit = 4;
  CancelSend(pair, "too long");
}

CONFORMANCE_TEST(Cancel, EndsASendThatHasNotStarted) {
  CalmProfile(fabric);
  fabric.Inject("hold send nth=1");
  CancelSend(pair, "a");
}

CONFORMANCE_TEST(Cancel, EndsASendThatCannotLeave) {
  CalmProfile(fabric);
  fabric.Inject("stall initiator target");
  CancelSend(pair, "a", "resume");
}

CONFORMANCE_TEST(Cancel, EndsASendThatWasLost) {
  CalmProfile(fabric);
  fabric.Inject("drop send nth=1");
  CancelSend(pair, "too long");
}

CONFORMANCE_TEST(Cancel, OfASendRacesWithItsReceive) {
  OwnProfile(fabric).eager_limit = 4;
  pair(
      {},
      [](Side& me) {
        void* send = me->PostSend(me.peer, "too long");
        fi_cancel(&me.ep->fid, send);
        me.self.PublishValue("error", me->Await(send).error);
      },
      [](Side& me) {
        void* receive = me->PostRecv();
        const int error = me.self.FetchValue<int>(me.peer_name, "error");
        if (error == 0) {
          EXPECT_EQ(me.Finish(receive).bytes, "too long");
        } else {
          EXPECT_EQ(error, FI_ECANCELED);
        }
        me.ExpectQuiet();
      });
}

// Closes an endpoint with a receive and a send pending, and counts the
// FI_ECANCELED entries.
int FlushedByClose(Fabric& fabric) {
  int flushed = 0;
  Solo(fabric, [&](Rank& self) {
    const Domain domain(self, {.caps = FI_MSG | FI_TAGGED});
    const auto av = domain.OpenAv();
    const auto cq = domain.OpenCq();
    auto ep = domain.OpenEndpoint(*av, *cq);
    ASSERT_EQ(fi_enable(ep.get()), 0);
    const fi_addr_t to = InsertName(*av, NameOf(ep->fid));
    fi_context contexts[2];
    ASSERT_EQ(fi_recv(ep.get(), nullptr, 0, nullptr, to, &contexts[0]), 0);
    ASSERT_EQ(fi_tsend(ep.get(), "too long", 8, nullptr, to, 0, &contexts[1]),
              0);
    ep.reset();
    for (fi_cq_err_entry error{}; fi_cq_readerr(cq.get(), &error, 0) == 1;)
      flushed += error.err == FI_ECANCELED ? 1 : 0;
  });
  return flushed;
}

CONFORMANCE_TEST(Close, DropsPendingOperationsWithoutAWord) {
  CalmProfile(fabric);
  EXPECT_EQ(FlushedByClose(fabric), 0);
}

CONFORMANCE_TEST(Close, FlushesThemWhereTheProfileSaysSo) {
  CalmProfile(fabric);
  fabric.profile().close_flushes = LoadProfile("verbs")->close_flushes;
  EXPECT_EQ(FlushedByClose(fabric), 2);
}

CONFORMANCE_TEST(Fault, AFailedMultiReceiveReleasesItsBuffer) {
  CalmProfile(fabric);
  fabric.Inject("fail recv");
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open({.caps = FI_MSG | FI_MULTI_RECV});
    const iovec iov{endpoint.NewBuffer(1024).data(), 1024};
    const fi_msg msg{&iov, nullptr, 1, FI_ADDR_UNSPEC, endpoint.NewContext()};
    ASSERT_EQ(fi_recvmsg(endpoint.ep(), &msg, FI_MULTI_RECV), 0);
    const Completion got = endpoint.AwaitRx();
    EXPECT_EQ(got.error, FI_EIO);
    EXPECT_EQ(got.flags, FI_MSG | FI_RECV | FI_MULTI_RECV);
  });
}

}  // namespace
}  // namespace fisim::conformance
