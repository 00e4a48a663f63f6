// Cases that end in every way, for the scripts beside this file to run.

#include <unistd.h>

#include <csignal>
#include <string>

#include "fisim/testing.h"

namespace {

using fisim::Endpoint;
using fisim::Rank;

void Greet(Rank& self) {
  Endpoint& endpoint = self.Open();
  endpoint.Send(endpoint.Peer("server"), "hello", {.tag = 1});
}

void AwaitGreeting(Rank& self) {
  EXPECT_EQ(self.Open().Recv({.tag = 1}).bytes, "hello");
}

FABRIC_TEST(Launched, RanksAreProcesses) {
  fabric.Ranks(3, [](Rank& self) {
    const std::string large(5000, 'x');
    self.PublishValue("pid", getpid());
    self.Publish("large", large);
    self.Barrier();
    EXPECT_NE(self.FetchValue<pid_t>("rank0", "pid"),
              self.FetchValue<pid_t>("rank1", "pid"));
    EXPECT_EQ(self.Fetch("rank1", "large"), large);
  });
}

FABRIC_TEST(Launched, FailsInTheSecondProcess) {
  fabric.Rank("server", AwaitGreeting);
  fabric.Rank("client", [](Rank& /*self*/) { FAIL() << "as planned"; });
}

FABRIC_TEST(Launched, Dies) {
  fabric.Rank("server", AwaitGreeting);
  fabric.Rank("client", [](Rank& /*self*/) { raise(SIGKILL); });
}

FABRIC_TEST(Launched, Exits) {
  fabric.Rank("server", [](Rank& /*self*/) { _exit(0); });
}

FABRIC_TEST(Launched, Freezes) {
  fabric.Rank("server", [](Rank& /*self*/) { raise(SIGSTOP); });
}

FABRIC_TEST(Launched, Skips) {
  fabric.Rank("server", AwaitGreeting);
  fabric.Rank("client", [](Rank& self) { self.fabric().Skip("as planned"); });
}

FABRIC_TEST(Launched, SharesMemory) {
  int ran = 0;
  fabric.Ranks(2, [&ran](Rank& /*self*/) { ++ran; });
  fabric.Run();
  EXPECT_EQ(ran, 2);
}

FABRIC_TEST(Launched, GoesOnAfterAllThat) {
  fabric.Rank("server", AwaitGreeting);
  fabric.Rank("client", Greet);
}

FABRIC_TEST(Hooked, OneRankReleasesWhatAnotherHolds) {
  fabric.Inject("hold tsend from=client");
  fabric.Rank("server", [](Rank& self) {
    self.Open();
    self.Barrier();
    self.fabric().Inject("release");
  });
  fabric.Rank("client", [](Rank& self) {
    Endpoint& endpoint = self.Open();
    void* send =
        endpoint.PostSend(endpoint.Peer("server"), "hello", {.tag = 1});
    self.ProgressFor(absl::Milliseconds(100));
    EXPECT_FALSE(endpoint.PollTx().has_value());
    self.Barrier();
    EXPECT_EQ(endpoint.Await(send).error, 0);
  });
}

FABRIC_TEST(Hooked, CountsOnAFaultThatCannotBeMade) {
  fabric.Inject("corrupt tsend from=client");
  fabric.Rank("server", [](Rank& self) {
    EXPECT_NE(self.Open().Recv({.tag = 1}).bytes, "hello");
  });
  fabric.Rank("client", Greet);
}

// All but the first of the rest fail on `sim`.

FABRIC_TEST(Rerun, Passes) {
  fabric.Rank("server", AwaitGreeting);
  fabric.Rank("client", Greet);
}

FABRIC_TEST(Rerun, AwaitsTheWrongTag) {
  fabric.HangAfter(absl::Seconds(2));
  fabric.Rank("server", [](Rank& self) { self.Open().Recv({.tag = 2}); });
  fabric.Rank("client", Greet);
}

FABRIC_TEST(Rerun, GivesUpAfterAFailedSend) {
  fabric.Inject("fail tsend from=client nth=1 err=FI_EIO");
  fabric.Rank("server", AwaitGreeting);
  fabric.Rank("client", Greet);
}

FABRIC_TEST(Rerun, TrustsTheWire) {
  fabric.Inject("corrupt tsend from=client");
  fabric.Rank("server", AwaitGreeting);
  fabric.Rank("client", Greet);
}

FABRIC_TEST(Rerun, NeedsTheSimulator) {
  fabric.RequireSimulator("counts on a small queue");
  fabric.Rank("alone", [](Rank& /*self*/) { FAIL(); });
}

}  // namespace
