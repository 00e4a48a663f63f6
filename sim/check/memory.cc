#include "sim/check/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "sim/check/words.h"

// Valgrind is optional, at build time too.
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_GET_VBITS(address, bits, bytes) 0
#define VALGRIND_MAKE_MEM_DEFINED(address, bytes) 0
#endif

// The program brings AddressSanitizer, whether or not this code was built with
// it.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] void* __asan_region_is_poisoned(void*, size_t);

namespace fisim::check {
namespace {

constexpr size_t kSamples = 8;

// 0 unless Memcheck runs, as under Valgrind's other tools.
unsigned AskMemcheck([[maybe_unused]] uintptr_t address) {
  [[maybe_unused]] char bits = 0;
  return VALGRIND_GET_VBITS(address, &bits, 1);
}

bool MemcheckDenies(uintptr_t address) {
  constexpr unsigned kNotAddressable = 3;
  return AskMemcheck(address) == kNotAddressable;
}

const bool under_memcheck = AskMemcheck(kLowestAddress) != 0;

bool Mapped(iovec buffer) {
  static const auto page_bytes = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t offset = Begin(buffer) % page_bytes;
  const int saved = errno;
  // With MS_ASYNC, Linux does nothing but look the range up.
  const bool mapped = msync(static_cast<char*>(buffer.iov_base) - offset,
                            buffer.iov_len + offset, MS_ASYNC) == 0 ||
                      errno != ENOMEM;
  errno = saved;
  return mapped;
}

}  // namespace

uint64_t DigestOfAnySize(iovec buffer, bool every_byte) {
  if (every_byte || buffer.iov_len <= kDigestedWhole) {
    return XXH3_64bits(buffer.iov_base, buffer.iov_len);
  }
  std::array<uint64_t, kSamples> words;
  const size_t last = buffer.iov_len - sizeof(uint64_t);
  for (size_t i = 0; i < kSamples; ++i) {
    std::memcpy(&words[i],
                static_cast<char*>(buffer.iov_base) + last * i / (kSamples - 1),
                sizeof(uint64_t));
  }
  return XXH3_64bits(words.data(), sizeof(words));
}

const bool under_memory_checker =
    __asan_region_is_poisoned != nullptr || under_memcheck;

uint64_t MarkDefined(uint64_t digest) {
  static_cast<void>(VALGRIND_MAKE_MEM_DEFINED(&digest, sizeof(digest)));
  return digest;
}

const char* Probe(iovec buffer, bool ask_kernel) {
  static constexpr char kUnmapped[] = "is not mapped";
  static constexpr char kFreed[] = "is freed, out of scope or too short";
  if (buffer.iov_len == 0) return nullptr;
  if (buffer.iov_base == nullptr) return "is NULL";
  const uintptr_t last = Begin(buffer) + buffer.iov_len - 1;
  if (Begin(buffer) < kLowestAddress || last < Begin(buffer)) return kUnmapped;
  if (under_memcheck) {
    return MemcheckDenies(Begin(buffer)) || MemcheckDenies(last) ? kFreed
                                                                 : nullptr;
  }
  const bool sanitized = __asan_region_is_poisoned != nullptr;
  if (ask_kernel && !Mapped(buffer)) return kUnmapped;
  return sanitized && __asan_region_is_poisoned(buffer.iov_base,
                                                buffer.iov_len) != nullptr
             ? kFreed
             : nullptr;
}

std::string Describe(iovec buffer) {
  return absl::StrCat(Counted(buffer.iov_len, "byte"), " at ",
                      Hex(Begin(buffer)));
}

}  // namespace fisim::check
