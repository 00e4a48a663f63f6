// Records that are reused rather than freed, so that a message allocates
// nothing, and a stale handle is known as such.
#ifndef SIM_FABRIC_ENGINE_POOL_H_
#define SIM_FABRIC_ENGINE_POOL_H_

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/base/config.h"
#include "fisim/profile.h"
#include "sim/fabric/wire/payload.h"
#include "sim/util/invariant.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace fisim::engine {

// `Tag` tells apart the lists that one record can be in at once.
template <typename Tag = void>
using Hook = boost::intrusive::list_base_hook<
    boost::intrusive::tag<Tag*>,
    boost::intrusive::link_mode<boost::intrusive::normal_link>>;
template <typename T, typename Tag = void>
struct List
    : boost::intrusive::list<T, boost::intrusive::base_hook<Hook<Tag>>,
                             boost::intrusive::constant_time_size<false>> {
  // One test, where Boost's makes two.
  bool empty() const { return this->begin() == this->end(); }
};
template <typename T, typename Tag = void>
using CountedList =
    boost::intrusive::list<T, boost::intrusive::base_hook<Hook<Tag>>>;

struct Pooled {
  uint64_t handle() const { return uint64_t{loan.generation} << 32 | index; }

  wire::Loan loan;
  uint32_t index = 0;
  Pooled* next_free = nullptr;
};

// A record keeps the values that it was last left with. While it is free,
// AddressSanitizer lets nothing but its Pooled part be touched.
template <typename T>
class Pool {
 public:
  ~Pool() {
    for (const auto& record : all_) SetPoisoned(*record, false);
  }

  T& Take() {
    if (free_ == nullptr) [[unlikely]]
      Grow();
    T& record = static_cast<T&>(*free_);
    free_ = record.next_free;
    SetPoisoned(record, false);
    return record;
  }

  void Return(T& record) {
    ++record.loan.generation;
    record.next_free = free_;
    free_ = &record;
    SetPoisoned(record, true);
  }

  std::vector<T*> InUse() const {
    std::vector<T*> records;
    for (const auto& record : all_) records.push_back(record.get());
    for (Pooled* idle = free_; idle != nullptr; idle = idle->next_free) {
      FISIM_INVARIANT(records[idle->index] != nullptr);  // It came back once.
      records[idle->index] = nullptr;
    }
    std::erase(records, nullptr);
    return records;
  }

  // Null if the record has been returned since.
  T* Find(uint64_t handle) const {
    const auto index = static_cast<uint32_t>(handle);
    if (index >= all_.size() || all_[index]->handle() != handle) return nullptr;
    return all_[index].get();
  }

 private:
  static void SetPoisoned([[maybe_unused]] T& record,
                          [[maybe_unused]] bool poisoned) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    (poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(
        static_cast<Pooled*>(&record) + 1, sizeof(T) - sizeof(Pooled));
#endif
  }

  [[gnu::noinline]] void Grow() {
    all_.push_back(std::make_unique<T>());
    all_.back()->index = static_cast<uint32_t>(all_.size() - 1);
    Return(*all_.back());
  }

  Pooled* free_ = nullptr;
  std::vector<std::unique_ptr<T>> all_;
};

// The engine's copy of an application's iovec array.
struct IoVector {
  void Assign(std::span<const iovec> given) {
    if (given.size() != 1) [[unlikely]] {
      segments[0] = {};
      std::ranges::copy(given, segments.begin());
      return;
    }
    // Field by field, as the caller has just written them.
    segments[0].iov_base = given[0].iov_base;
    segments[0].iov_len = given[0].iov_len;
  }
  const iovec* data() const { return segments.data(); }

  std::array<iovec, kMaxIovLimit> segments;
};

// The engine's copy of data. Short data takes no allocation.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  // Makes it this long, with any contents.
  std::byte* Resize(size_t bytes) {
    view_ = {inline_.data(), bytes};
    if (bytes > inline_.size()) {
      if (bytes > capacity_) {
        heap_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
        capacity_ = bytes;
      }
      view_.iov_base = heap_.get();
    }
    return data();
  }
  wire::Payload Keep(const wire::Payload& payload) {
    wire::Copy(Resize(payload.bytes), payload);
    return View();
  }
  // Gives back a long buffer, so that a pool of these stays small.
  void Trim() {
    if (capacity_ > kKeptBytes) [[unlikely]] {
      heap_.reset();
      capacity_ = 0;
    }
  }

  std::byte* data() const { return static_cast<std::byte*>(view_.iov_base); }
  wire::Payload View() const { return {&view_, 0, view_.iov_len}; }

 private:
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // LeakSanitizer does not look for pointers in a poisoned record.
  static constexpr size_t kKeptBytes = 0;
#else
  static constexpr size_t kKeptBytes = 65536;
#endif

  iovec view_{};
  size_t capacity_ = 0;
  std::unique_ptr<std::byte[]> heap_;
  alignas(16) std::array<std::byte, 64> inline_;
};

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_POOL_H_
