#include <fisim/testing.h>

#include <chrono>
#include <thread>

// On the simulator, the minutes pass in virtual time.
FABRIC_TEST(Patience, AMessageWaitsForItsReceive) {
  fabric.Rank("sender", [](fisim::Rank& self) {
    fisim::Endpoint& endpoint = self.Open();
    endpoint.Send(endpoint.Peer("sleeper"), "wake up");
  });
  fabric.Rank("sleeper", [](fisim::Rank& self) {
    fisim::Endpoint& endpoint = self.Open();
    if (self.fabric().simulated()) {
      std::this_thread::sleep_for(std::chrono::minutes(5));
    }
    EXPECT_EQ(endpoint.Recv().bytes, "wake up");
  });
}
