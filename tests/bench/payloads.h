// Source and destination buffers whose transfer is checked: the first and last
// word of each after every batch, and all of them at the end.
#ifndef TESTS_BENCH_PAYLOADS_H_
#define TESTS_BENCH_PAYLOADS_H_

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tests/bench/net.h"

namespace fisim::bench {

class Payloads {
 public:
  // `bytes` is a multiple of 8.
  Payloads(size_t bytes, size_t count)
      : words_(bytes / sizeof(uint64_t)),
        sources_(words_ * count),
        destinations_(words_ * count),
        contexts_(2 * count) {
    std::iota(sources_.begin(), sources_.end(), 1);
  }

  uint64_t* source(size_t i) { return &sources_[i * words_]; }
  uint64_t* destination(size_t i) { return &destinations_[i * words_]; }
  fi_context2* context(size_t i) { return &contexts_[i]; }

  // Makes the source differ from all that went before.
  uint64_t* Fresh(size_t i) {
    source(i)[0] = source(i)[words_ - 1] = ++stamp_;
    return source(i);
  }

  void CheckEnds() const {
    for (size_t at = 0; at < sources_.size(); at += words_) {
      const size_t last = at + words_ - 1;
      Expect(destinations_[at] == sources_[at] &&
                 destinations_[last] == sources_[last],
             "a wrong payload");
    }
  }
  void CheckAll() const {
    Expect(destinations_ == sources_, "a wrong payload");
  }

 private:
  size_t words_;
  std::vector<uint64_t> sources_;
  std::vector<uint64_t> destinations_;
  std::vector<fi_context2> contexts_;  // Two for each pair of buffers.
  uint64_t stamp_ = 0;
};

}  // namespace fisim::bench

#endif  // TESTS_BENCH_PAYLOADS_H_
