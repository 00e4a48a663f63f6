// An incident from libfabric's mailing list: writes that work on one provider
// vanish on Cray's gni, and every call returns 0. This runs the program as it
// was and then corrected, on a simulated gni.

#include <cstdint>
#include <iostream>

#include "fisim/testing.h"

namespace {

void WriteWithCqData(fisim::Fabric& fabric, uint64_t caps) {
  fabric.Rank("writer", [&](fisim::Rank& self) {
    fisim::Endpoint& endpoint = self.Open({.caps = caps});
    const fisim::RemoteBuffer inbox = endpoint.Remote("reader", "inbox");
    fisim::Buffer& note = endpoint.NewBuffer("hello");
    void* context = endpoint.NewContext();
    const auto write = [&] {
      return fi_writedata(endpoint.ep(), note.data(), note.size(), note.desc(),
                          /*data=*/42, inbox.peer, inbox.address, inbox.key,
                          context);
    };
    EXPECT_EQ(endpoint.Post(write), 0);
  });
  fabric.Rank("reader", [&](fisim::Rank& self) {
    fisim::Endpoint& endpoint = self.Open({.caps = caps});
    fisim::Buffer& inbox = endpoint.Expose("inbox", 5, FI_REMOTE_WRITE);
    EXPECT_EQ(endpoint.AwaitRx().data, 42);
    EXPECT_EQ(inbox.view(), "hello");
  });
  fabric.Run();
}

bool Passes(const char* title, uint64_t caps) {
  std::cout << "== " << title << " ==\n" << std::flush;
  const fisim::Outcome outcome = fisim::RunCase(
      [&](fisim::Fabric& fabric) { WriteWithCqData(fabric, caps); },
      {.profile = "gni"});
  if (!outcome.passed()) std::cout << outcome.Report() << "\n";
  std::cout << (outcome.passed() ? "PASSED" : "FAILED") << "\n\n";
  return outcome.passed();
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  constexpr uint64_t kCaps = FI_RMA | FI_REMOTE_WRITE | FI_RMA_EVENT;
  const bool mistake_passes = Passes("The program, on a simulated gni", kCaps);
  const bool fix_passes =
      Passes("With FI_WRITE in its hints", kCaps | FI_WRITE);
  return !mistake_passes && fix_passes ? 0 : 1;
}
