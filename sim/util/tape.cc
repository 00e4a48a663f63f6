#include "sim/util/tape.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <utility>

#include "sim/util/output.h"

namespace fisim::util {
namespace {

// A writer's stretches grow, so that many writers of little waste little.
constexpr size_t kLongestStretchBytes = size_t{256} << 10;

size_t PageBytes() { return sysconf(_SC_PAGESIZE); }

}  // namespace

// The file's first page.
struct Tape::Head {
  uint64_t max_bytes;
  std::atomic<uint64_t> claimed;
  std::atomic<uint32_t> writers;
  std::atomic<bool> cut;
};

absl::Status Tape::Create(const std::string& path, size_t max_bytes) {
  const Head head{.max_bytes = max_bytes, .claimed = PageBytes()};
  std::string page(reinterpret_cast<const char*>(&head), sizeof(head));
  page.resize(PageBytes());
  return WriteFile(path, page);
}

bool Tape::Read(const std::string& path,
                absl::FunctionRef<void(uint32_t, absl::string_view)> take) {
  std::ifstream file(path);
  Head head{};
  if (!file.read(reinterpret_cast<char*>(&head), sizeof(head))) return false;
  std::string records;
  Stretch stretch{};
  for (size_t at = PageBytes();
       file.seekg(static_cast<std::streamoff>(at))
           .read(reinterpret_cast<char*>(&stretch), sizeof(stretch));
       // A writer may have been killed before it wrote its header.
       at += std::max<size_t>(stretch.bytes, PageBytes())) {
    records.resize(std::min(stretch.used.load(), stretch.bytes));
    if (!file.read(records.data(), std::ssize(records))) return false;
    if (!records.empty()) take(stretch.writer, records);
  }
  return !head.cut;
}

Tape::Tape(std::string path)
    : path_(std::move(path)),
      head_(static_cast<Head*>(MapAllocated(path_, 0, PageBytes()))) {
  if (head_ != nullptr) writer_ = head_->writers++;
}

Tape::~Tape() {
  Unmap();
  if (head_ != nullptr) munmap(head_, PageBytes());
}

void Tape::Unmap() {
  if (stretch_ != nullptr) {
    munmap(stretch_, end_ - reinterpret_cast<char*>(stretch_));
  }
  stretch_ = nullptr;
  next_ = end_ = nullptr;
}

char* Tape::Extend(size_t bytes) {
  if (full()) return nullptr;
  size_t size = stretch_ == nullptr ? PageBytes()
                                    : std::min(size_t{2} * stretch_->bytes,
                                               kLongestStretchBytes);
  while (size < sizeof(Stretch) + bytes) size *= 2;
  Unmap();
  const uint64_t offset = head_->claimed.fetch_add(size);
  if (offset + size <= head_->max_bytes) {
    stretch_ = static_cast<Stretch*>(MapAllocated(path_, offset, size));
  }
  if (stretch_ == nullptr) {
    head_->cut = true;
    munmap(std::exchange(head_, nullptr), PageBytes());
    return nullptr;
  }
  stretch_->bytes = size;
  stretch_->writer = writer_;
  end_ = reinterpret_cast<char*>(stretch_) + size;
  return next_ = reinterpret_cast<char*>(stretch_ + 1);
}

void* MapAllocated(int descriptor, size_t offset, size_t bytes) {
  const auto start = static_cast<off_t>(offset);
  do {
    errno = posix_fallocate(descriptor, start, static_cast<off_t>(bytes));
  } while (errno == EINTR);
  if (errno != 0) return nullptr;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                      descriptor, start);
  return memory != MAP_FAILED ? memory : nullptr;
}

void* MapAllocated(const std::string& path, size_t offset, size_t bytes) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  void* memory = MapAllocated(descriptor, offset, bytes);
  const int error = errno;
  close(descriptor);
  errno = error;
  return memory;
}

}  // namespace fisim::util
