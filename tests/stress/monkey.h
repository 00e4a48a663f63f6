// Makes libfabric calls at random: mostly sensible ones, so that it gets
// somewhere, and the rest with closed or misplaced objects, and with addresses,
// keys, descriptors, flags and counts that mean nothing.
//
// The memory that it passes is always there, since no provider could survive
// otherwise.
#ifndef TESTS_STRESS_MONKEY_H_
#define TESTS_STRESS_MONKEY_H_

#include <rdma/fi_trigger.h>

#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "fisim/testing.h"

namespace fisim::stress {

class Monkey {
 public:
  Monkey(Rank& self, uint64_t seed);

  void Step();
  // Closes what it has left open. Returns how many objects refused to close.
  size_t CleanUp();

  uint64_t completions() const { return completions_; }
  uint64_t connections() const { return connections_; }

 private:
  static constexpr size_t kMaxSegments = 10;
  static constexpr size_t kMaxBytes = 40000;

  uint64_t Below(uint64_t n) { return random_() % n; }
  bool OneIn(uint64_t n) { return Below(n) == 0; }
  // Mostly one of `usual`, and now and then anything at all.
  uint64_t Mostly(std::initializer_list<uint64_t> usual);
  // One of the latest objects of that class, seldom a closed one; or null.
  template <typename Fid>
  Fid* Pick(size_t fid_class) {
    return reinterpret_cast<Fid*>(PickFid(fid_class));
  }
  fid* PickFid(size_t fid_class);
  fid* Any();
  template <typename Fid, typename Call>
  Fid* Open(Call open) {
    Fid* opened = nullptr;
    if (open(&opened) != 0) return nullptr;
    objects_.push_back({&opened->fid, opened->fid.fclass});
    return opened;
  }

  // monkey_objects.cc
  void OpenEndpoint(fi_info* info);
  void OpenOther();
  void Connect();
  void Meddle();
  void Close();
  void Poll();
  void PollEvents();

  // monkey_transfers.cc
  void Transfer();
  size_t FillVector(std::array<iovec, kMaxSegments>& iov);
  uint64_t Flags(void*& context);

  struct Object {
    fid* handle;
    size_t fid_class;
    bool closed = false;
  };

  std::mt19937_64 random_;
  std::array<InfoPtr, 3> infos_;
  fid_fabric* fabric_ = nullptr;
  fid_domain* domain_ = nullptr;
  std::vector<Object> objects_;
  std::vector<char> memory_ = std::vector<char>(4 * kMaxBytes);
  std::array<fi_context2, 16> contexts_{};
  fi_triggered_context2 triggered_{};
  uint64_t completions_ = 0;
  uint64_t connections_ = 0;
};

}  // namespace fisim::stress

#endif  // TESTS_STRESS_MONKEY_H_
