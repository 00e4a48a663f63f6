// Processes that are killed in mid-transfer, one after another.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "fisim/testing.h"
#include "tests/stress/scale.h"

namespace fisim::stress {
namespace {

constexpr size_t kBytes = 200000;
constexpr size_t kWindow = 6;
constexpr uint64_t kKey = 1;

// Ends the process, so that it can be used outside GoogleTest's sight.
void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", what);
  _exit(1);
}

// One process's endpoint, which streams to a peer and receives from it.
class Streamer {
 public:
  Streamer() {
    const InfoPtr hints(fi_allocinfo());
    hints->caps = FI_MSG | FI_RMA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup("sim");
    fi_info* info = nullptr;
    Require(
        fi_getinfo(kApiVersion, nullptr, nullptr, 0, hints.get(), &info) == 0,
        "fi_getinfo");
    const InfoPtr owned(info);
    fi_cq_attr cq_attr{};
    fi_av_attr av_attr{};
    size_t size = name.size();
    Require(fi_fabric(info->fabric_attr, &fabric_, nullptr) == 0 &&
                fi_domain(fabric_, info, &domain_, nullptr) == 0 &&
                fi_cq_open(domain_, &cq_attr, &cq_, nullptr) == 0 &&
                fi_av_open(domain_, &av_attr, &av_, nullptr) == 0 &&
                fi_mr_reg(domain_, window_.data(), kBytes,
                          FI_REMOTE_READ | FI_REMOTE_WRITE, 0, kKey, 0,
                          &region_, nullptr) == 0 &&
                fi_endpoint(domain_, info, &ep_, nullptr) == 0 &&
                fi_ep_bind(ep_, &cq_->fid, FI_TRANSMIT | FI_RECV) == 0 &&
                fi_ep_bind(ep_, &av_->fid, 0) == 0 && fi_enable(ep_) == 0 &&
                fi_getname(&ep_->fid, name.data(), &size) == 0,
            "opening");
  }
  ~Streamer() {
    for (fid* object : {&ep_->fid, &region_->fid, &av_->fid, &cq_->fid,
                        &domain_->fid, &fabric_->fid}) {
      Require(fi_close(object) == 0, "closing");
    }
  }

  void Meet(const void* address) {
    Require(fi_av_insert(av_, address, 1, &peer_, 0, nullptr) == 1,
            "fi_av_insert");
  }

  void Transmit() {
    for (size_t i = 0; i < kWindow; ++i) {
      Slot& slot = transmits_[i];
      if (slot.in_flight) continue;
      char* data = slot.data.data();
      const size_t bytes = i < kWindow / 2 ? kBytes : 1000;
      slot.in_flight =
          0 ==
          (i % 3 == 0 ? fi_send(ep_, data, bytes, nullptr, peer_, &slot)
           : i % 3 == 1
               ? fi_write(ep_, data, bytes, nullptr, peer_, 0, kKey, &slot)
               : fi_read(ep_, data, bytes, nullptr, peer_, 0, kKey, &slot));
    }
  }

  // Returns whether an operation has ended.
  bool Progress() {
    for (Slot& slot : receives_) {
      if (!slot.in_flight) {
        slot.in_flight = fi_recv(ep_, slot.data.data(), kBytes, nullptr,
                                 FI_ADDR_UNSPEC, &slot) == 0;
      }
    }
    fi_cq_err_entry entry{};
    const ssize_t result = fi_cq_read(cq_, &entry, 1);
    if (result == -FI_EAGAIN) return false;
    Require(result == 1 || fi_cq_readerr(cq_, &entry, 0) == 1, "reading");
    Slot& slot = *static_cast<Slot*>(entry.op_context);
    Require(std::exchange(slot.in_flight, false), "each operation ends once");
    Require(slot.data == window_, "no data is damaged");
    return true;
  }

  bool Transmitting() const {
    return std::ranges::any_of(transmits_, &Slot::in_flight);
  }

  std::array<char, 64> name{};

 private:
  struct Slot {
    bool in_flight = false;
    std::vector<char> data = std::vector<char>(kBytes, 'x');
  };

  std::array<Slot, kWindow> transmits_;
  std::array<Slot, kWindow> receives_;
  std::vector<char> window_ = std::vector<char>(kBytes, 'x');
  fi_addr_t peer_ = FI_ADDR_UNSPEC;
  fid_fabric* fabric_ = nullptr;
  fid_domain* domain_ = nullptr;
  fid_cq* cq_ = nullptr;
  fid_av* av_ = nullptr;
  fid_mr* region_ = nullptr;
  fid_ep* ep_ = nullptr;
};

pid_t StartVictim(Streamer& survivor) {
  std::array<int, 2> names{};
  Require(pipe(names.data()) == 0, "pipe");
  const pid_t victim = fork();
  if (victim == 0) {
    Streamer streamer;
    streamer.Meet(survivor.name.data());
    Require(write(names[1], streamer.name.data(), streamer.name.size()) > 0,
            "write");
    for (const pid_t parent = getppid(); getppid() == parent;
         streamer.Progress())
      streamer.Transmit();
    _exit(0);
  }
  close(names[1]);
  std::array<char, 64> name{};
  Require(read(names[0], name.data(), name.size()) > 0, "the victim starts");
  close(names[0]);
  survivor.Meet(name.data());
  return victim;
}

void Survive(uint64_t kills) {
  Streamer survivor;
  std::mt19937_64 random(1);
  for (uint64_t round = 0; round < kills; ++round) {
    const pid_t victim = StartVictim(survivor);
    const absl::Time deadline = absl::Now() + absl::Seconds(60);
    for (uint64_t ends = random() % 30; ends != 0;
         ends -= survivor.Progress() ? 1 : 0) {
      survivor.Transmit();
      Require(absl::Now() < deadline, "the stream moves");
    }
    survivor.Transmit();
    kill(victim, SIGKILL);
    while (survivor.Progress() || survivor.Transmitting()) {
      Require(absl::Now() < deadline, "every operation ends");
    }
    int status = 0;
    Require(waitpid(victim, &status, 0) == victim && WIFSIGNALED(status),
            "it dies of the kill");
  }
}

// The directory of the shared memory that this process has mapped.
std::filesystem::path JobDirectory() {
  std::ifstream maps("/proc/self/maps");
  for (std::string word; maps >> word;) {
    if (absl::StartsWith(word, "/dev/shm/fisim"))
      return std::filesystem::path(word).parent_path();
  }
  return {};
}

TEST(SoakDeathTest, NoOperationOutlivesAKilledPeerAndNothingIsLeftBehind) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start a thread in a forked child";
#endif
  // A process of its own, which runs this test from the start again.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("FI_SIM_JOB",
         absl::StrCat("soak", absl::ToUnixNanos(absl::Now())).c_str(),
         /*replace=*/0);
  const std::string note =
      absl::StrCat(testing::TempDir(), std::getenv("FI_SIM_JOB"));
  EXPECT_EXIT(
      {
        // Any case makes the plugin loadable.
        RunCase([](Fabric& fabric) { fabric.Rank("idle", [](Rank&) {}); });
        Survive(Amount(15, 1000));
        std::ofstream(note) << JobDirectory();
        std::exit(0);
      },
      testing::ExitedWithCode(0), "");
  std::filesystem::path directory;
  std::ifstream(note) >> directory;
  std::filesystem::remove(note);
  ASSERT_FALSE(directory.empty());
  EXPECT_FALSE(std::filesystem::exists(directory)) << directory;
}

}  // namespace
}  // namespace fisim::stress
