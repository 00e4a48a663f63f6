#include <fisim/testing.h>

FABRIC_TEST(Greeting, Arrives) {
  fabric.Rank("server", [](fisim::Rank& self) {
    EXPECT_EQ(self.Open().Recv().bytes, "hello");
  });
  fabric.Rank("client", [](fisim::Rank& self) {
    fisim::Endpoint& endpoint = self.Open();
    endpoint.Send(endpoint.Peer("server"), "hello");
  });
}
