// One end of the file through which two members talk: a single-producer ring
// in each direction. All zeros is a valid, empty channel.
//
// Each record takes one cell, which the reader polls. A small record lies in
// its cell, so it arrives with the word that announces it; a larger one lies in
// the ring's bulk area. One store publishes a record, so a writer that is
// killed leaves none half written.
#ifndef SIM_FABRIC_WIRE_SHM_CHANNEL_H_
#define SIM_FABRIC_WIRE_SHM_CHANNEL_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "sim/fabric/wire/job.h"
#include "sim/fabric/wire/shm/file.h"
#include "sim/util/invariant.h"

namespace fisim::wire {

class Channel {
 public:
  enum class End { kFirst, kSecond };

  static constexpr uint32_t kCells = 128;

  // `directory` must outlive the channel.
  static absl::StatusOr<std::unique_ptr<Channel>> Open(
      const File& directory, std::string name, End end,
      File::IfAbsent if_absent);
  Channel(const File& directory, std::string name, End end, Mapping mapping);

  // Writing.

  std::byte* Reserve(size_t bytes) {
    if (bytes > kInlineBytes || sent_ - seen_read_ == kCells) [[unlikely]] {
      return ReserveSlowly(bytes);
    }
    return Stage(bytes, bulk_head_);
  }
  void Commit() {
    FISIM_INVARIANT(StagedRecordFits());
    Cell& cell = out_.cells[sent_ % kCells];
    if (staged_bytes_ > kInlineBytes) {
      cell.bulk_offset = staged_offset_;
      bulk_head_ = staged_offset_ + BulkBytes(staged_bytes_);
    }
    cell.bytes = staged_bytes_;
    cell.number.store(++sent_);
  }
  // Whether the reader polls this channel without being told to. Asked after
  // Commit, it pairs with set_watched followed by readable.
  bool watched() const { return out_.watched.load(); }

  // Reading. Only readable may be called beside other calls.

  bool readable() const {
    const uint32_t read = read_.load(std::memory_order_relaxed);
    return in_.cells[read % kCells].number.load() == read + 1;
  }
  std::span<const std::byte> Front() const {
    FISIM_INVARIANT(FrontIsWhole());
    const Cell& cell =
        in_.cells[read_.load(std::memory_order_relaxed) % kCells];
    return {cell.bytes > kInlineBytes ? &in_.bulk[cell.bulk_offset] : cell.data,
            cell.bytes};
  }
  void Pop() {
    FISIM_INVARIANT(readable());
    const uint32_t read = read_.load(std::memory_order_relaxed) + 1;
    read_.store(read, std::memory_order_relaxed);
    in_.read.store(read);
  }
  // Whether the writer has found the ring full since this was last asked.
  bool TakeWantsRoom() {
    return in_.wants_room.load() && in_.wants_room.exchange(false);
  }
  void set_watched(bool watched) { in_.watched.store(watched); }

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kCellBytes = 2 * kCacheLineBytes;
  static constexpr size_t kInlineBytes = kCellBytes - 2 * sizeof(uint32_t);
  // Most pairs never stream, so a bulk area starts with memory for one record,
  // and gets the rest when it first fills up.
  static constexpr uint32_t kFirstBulkBytes = 9 * kPageBytes - 2 * kCellBytes;
  static constexpr uint32_t kFullBulkBytes = 8 * Job::kMaxRecordBytes;
  static_assert(kFirstBulkBytes >= Job::kMaxRecordBytes);

  struct Cell {
    std::atomic<uint32_t> number;  // Of its record, counting from 1.
    uint32_t bytes;
    union {
      uint32_t bulk_offset;
      std::byte data[kInlineBytes];
    };
  };
  // tmpfs undoes a failed allocation in whole pages, so rings share none.
  struct alignas(kPageBytes) Ring {
    alignas(kCellBytes) std::atomic<uint32_t> read;
    std::atomic<bool> wants_room;
    alignas(kCellBytes) std::atomic<bool> watched;
    alignas(kCellBytes) Cell cells[kCells];
    std::byte bulk[kFullBulkBytes];
  };
  static_assert((offsetof(Ring, bulk) + kFirstBulkBytes) % kPageBytes == 0);

  static constexpr uint32_t BulkBytes(size_t bytes) {
    return (bytes + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
  }

  std::byte* Stage(size_t bytes, uint32_t bulk_offset) {
    staged_bytes_ = bytes;
    staged_offset_ = bulk_offset;
    bulk_heads_[sent_ % kCells] = bulk_head_;
    return bytes > kInlineBytes ? &out_.bulk[bulk_offset]
                                : out_.cells[sent_ % kCells].data;
  }
  std::byte* ReserveSlowly(size_t bytes);
  std::byte* StageIfRoom(size_t bytes);
  void GrowBulk();
  // Whether it lies within the ring, and over nothing that is still unread.
  bool StagedRecordFits() const;
  // Whether there is a record, and it lies within the ring.
  bool FrontIsWhole() const;

  Ring& in_;
  std::atomic<uint32_t> read_ = 0;

  Ring& out_;
  uint32_t sent_ = 0;
  uint32_t seen_read_ = 0;  // out_.read, as last looked at.
  uint32_t staged_bytes_ = 0;
  uint32_t staged_offset_ = 0;
  uint32_t bulk_head_ = 0;
  uint32_t bulk_bytes_ = kFirstBulkBytes;
  bool tried_to_grow_ = false;
  // bulk_head_ as it was before each record that is in the ring.
  std::array<uint32_t, kCells> bulk_heads_ = {};

  const File& directory_;
  std::string name_;
  Mapping mapping_;
};

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_SHM_CHANNEL_H_
