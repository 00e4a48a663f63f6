#include "sim/fabric/wire/shm/channel.h"

#include <utility>

namespace fisim::wire {

absl::StatusOr<std::unique_ptr<Channel>> Channel::Open(
    const File& directory, std::string name, End end,
    File::IfAbsent if_absent) {
  const absl::StatusOr<File> file = directory.Open(name, if_absent);
  if (!file.ok()) return file.status();
  // Both directions at once, so that a reply never fails for lack of memory.
  for (const size_t ring : {size_t{0}, sizeof(Ring)}) {
    absl::Status allocated =
        file->Allocate(ring, offsetof(Ring, bulk) + kFirstBulkBytes);
    if (!allocated.ok()) return allocated;
  }
  absl::StatusOr<Mapping> mapping = file->Map(0, 2 * sizeof(Ring));
  if (!mapping.ok()) return mapping.status();
  return std::make_unique<Channel>(directory, std::move(name), end,
                                   *std::move(mapping));
}

Channel::Channel(const File& directory, std::string name, End end,
                 Mapping mapping)
    : in_(reinterpret_cast<Ring*>(mapping.get())[end == End::kFirst ? 0 : 1]),
      out_(reinterpret_cast<Ring*>(mapping.get())[end == End::kFirst ? 1 : 0]),
      directory_(directory),
      name_(std::move(name)),
      mapping_(std::move(mapping)) {}

std::byte* Channel::ReserveSlowly(size_t bytes) {
  if (std::byte* room = StageIfRoom(bytes)) return room;
  seen_read_ = out_.read.load();
  if (std::byte* room = StageIfRoom(bytes)) return room;
  if (!tried_to_grow_ && sent_ - seen_read_ < kCells) {
    GrowBulk();
    if (std::byte* room = StageIfRoom(bytes)) return room;
  }
  // The reader either sees this, or has made room before the look below.
  if (!out_.wants_room.load()) out_.wants_room.store(true);
  seen_read_ = out_.read.load();
  return StageIfRoom(bytes);
}

std::byte* Channel::StageIfRoom(size_t bytes) {
  // The reader is neither ahead of the writer nor more than a lap behind.
  FISIM_INVARIANT(sent_ - seen_read_ <= kCells);
  if (sent_ - seen_read_ == kCells) return nullptr;
  if (bytes <= kInlineBytes) return Stage(bytes, bulk_head_);
  if (sent_ == seen_read_) bulk_head_ = 0;
  const uint32_t tail =
      sent_ == seen_read_ ? 0 : bulk_heads_[seen_read_ % kCells];
  // The head never catches up with the tail: equal means empty.
  const uint32_t size = BulkBytes(bytes);
  if (bulk_head_ < tail) {
    return bulk_head_ + size < tail ? Stage(bytes, bulk_head_) : nullptr;
  }
  if (bulk_head_ + size <= bulk_bytes_) return Stage(bytes, bulk_head_);
  return size < tail ? Stage(bytes, 0) : nullptr;
}

// If there is no memory for this, the channel is only slower.
void Channel::GrowBulk() {
  tried_to_grow_ = true;
  const absl::StatusOr<File> file =
      directory_.Open(name_, File::IfAbsent::kFail);
  const size_t offset = &out_.bulk[kFirstBulkBytes] - mapping_.get();
  if (file.ok() &&
      file->Allocate(offset, kFullBulkBytes - kFirstBulkBytes).ok()) {
    bulk_bytes_ = kFullBulkBytes;
  }
}

bool Channel::StagedRecordFits() const {
  const uint32_t read = out_.read.load();
  if (sent_ - read >= kCells) return false;
  if (staged_bytes_ <= kInlineBytes) return true;
  const uint32_t end = staged_offset_ + staged_bytes_;
  for (uint32_t unread = read; unread != sent_; ++unread) {
    const Cell& cell = out_.cells[unread % kCells];
    if (cell.bytes > kInlineBytes && cell.bulk_offset < end &&
        staged_offset_ < cell.bulk_offset + cell.bytes) {
      return false;
    }
  }
  return staged_bytes_ <= Job::kMaxRecordBytes && end <= bulk_bytes_;
}

bool Channel::FrontIsWhole() const {
  const Cell& cell = in_.cells[read_.load(std::memory_order_relaxed) % kCells];
  return readable() && (cell.bytes <= kInlineBytes ||
                        (cell.bytes <= Job::kMaxRecordBytes &&
                         cell.bulk_offset <= kFullBulkBytes - cell.bytes));
}

}  // namespace fisim::wire
