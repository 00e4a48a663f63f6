#include "sim/run/journal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sim/util/file.h"

namespace fisim::run {
namespace {

// A journal is a Head, and then lines of three fields with tabs between them.
struct Head {
  uint64_t operations;
  uint64_t steps;
  // Atomic, since a forked child may write here too.
  std::atomic<uint64_t> length;
};

constexpr size_t kMaxBytes = 2 * Journal::kMaxStepBytes;
constexpr size_t kPageBytes = 4096;
constexpr char kExtension[] = ".journal";
constexpr char kOrdersFile[] = "/orders";
constexpr char kDivergenceFile[] = "/divergence";

Head& HeadOf(char* memory) { return *reinterpret_cast<Head*>(memory); }

// In the same order in every run.
std::vector<std::string> JournalPaths(const std::string& directory) {
  std::vector<std::string> paths;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator(directory, error)) {
    if (entry.path().extension() == kExtension) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

void ReadLine(absl::string_view kind, absl::string_view escaped,
              absl::string_view second, Journals& journals) {
  std::string first;
  absl::CUnescape(escaped, &first);
  int64_t number = 0;
  if (kind == "step") {
    journals.orders[first].emplace_back(second);
  } else if (kind == "choice") {
    for (choice::Choice& choice :
         choice::ParsePin(first).value_or(choice::Choices())) {
      ++journals.coverage[static_cast<size_t>(choice.site)].taken;
      journals.choices.push_back(std::move(choice));
    }
  } else if (kind == "endpoint") {
    ++journals.endpoints;
    journals.shared |= first == "shared";
  } else if (kind == "findings") {
    journals.findings_json += first;
  } else if (kind == "error") {
    if (journals.first_error.empty()) journals.first_error = first;
  } else if (!absl::SimpleAtoi(second, &number)) {
    return;
  } else if (kind == "fault") {
    journals.faults[first] += number;
  } else if (const auto site = choice::SiteNamed(first);
             site && kind == "asked") {
    journals.coverage[static_cast<size_t>(*site)].asked += number;
  }
}

void ReadLines(absl::string_view text, Journals& journals) {
  // A process may have been killed in the middle of its last line.
  text = text.substr(0, text.rfind('\n') + 1);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, '\t');
    if (fields.size() == 3) ReadLine(fields[0], fields[1], fields[2], journals);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Journal>> Journal::Create(
    const std::string& directory, absl::string_view process) {
  const std::string stem = absl::StrCat(
      directory, "/", absl::BytesToHexString(process.substr(0, 64)), "-");
  int descriptor = -1;
  int earlier = -1;
  do {
    descriptor = open(absl::StrCat(stem, ++earlier, kExtension).c_str(),
                      O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  } while (descriptor < 0 && errno == EEXIST);
  void* memory = MAP_FAILED;
  if (descriptor >= 0 &&
      (errno = posix_fallocate(descriptor, 0, kPageBytes)) == 0) {
    memory = mmap(nullptr, kMaxBytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                  descriptor, 0);
  }
  if (memory == MAP_FAILED) {
    const int error = errno;
    if (descriptor >= 0) close(descriptor);
    return absl::ErrnoToStatus(error,
                               "cannot report to fi_sim run in " + directory);
  }
  return std::unique_ptr<Journal>(new Journal(
      directory, earlier == 0 ? "" : absl::StrCat("(", earlier + 1, ") "),
      descriptor, static_cast<char*>(memory)));
}

Journal::Journal(std::string directory, std::string prefix, int descriptor,
                 char* memory)
    : directory_(std::move(directory)),
      prefix_(std::move(prefix)),
      descriptor_(descriptor),
      memory_(memory) {}

Journal::~Journal() {
  munmap(memory_, kMaxBytes);
  close(descriptor_);
}

uint64_t& Journal::operations() { return HeadOf(memory_).operations; }

void Journal::Append(absl::string_view kind, absl::string_view first,
                     absl::string_view second) {
  const std::string line =
      absl::StrCat(kind, "\t", absl::CEscape(first), "\t", second, "\n");
  const size_t begin =
      sizeof(Head) + HeadOf(memory_).length.fetch_add(line.size());
  const size_t end = begin + line.size();
  if (end > allocated_) {
    // On a full disk, a write to a page that was not allocated would be fatal.
    const size_t wanted = std::min(end + end / 2 + kPageBytes, kMaxBytes);
    if (end > wanted ||
        posix_fallocate(descriptor_, 0, static_cast<off_t>(wanted)) != 0) {
      return;
    }
    allocated_ = wanted;
  }
  memcpy(memory_ + begin, line.data(), line.size());
}

void Journal::NoteEndpoint(bool shared) {
  Append("endpoint", shared ? "shared" : "private");
}

void Journal::NoteChoice(const choice::Choice& choice) {
  if (HeadOf(memory_).length < kMaxStepBytes) {
    Append("choice", choice::FormatPin({&choice, 1}));
  }
}

void Journal::NoteCoverage(const choice::Coverage& coverage) {
  for (size_t site = 0; site < coverage.size(); ++site) {
    if (coverage[site].asked == 0) continue;
    Append("asked", Info(static_cast<choice::Site>(site)).name,
           absl::StrCat(coverage[site].asked));
  }
}

void Journal::NoteFault(absl::string_view rule, int64_t firings) {
  Append("fault", rule, absl::StrCat(firings));
}

void Journal::NoteError(absl::string_view cause) { Append("error", cause); }

void Journal::NoteFindings(absl::string_view json) { Append("findings", json); }

bool Journal::FirstToSay(absl::string_view topic) const {
  const std::string mark =
      absl::StrCat(directory_, "/said-", XXH64(topic.data(), topic.size(), 0));
  return mkdir(mark.c_str(), 0700) == 0 || errno != EEXIST;
}

void Journal::NoteStep(absl::string_view actor, absl::string_view step) {
  ++HeadOf(memory_).steps;
  if (HeadOf(memory_).length < kMaxStepBytes) {
    Append("step", absl::StrCat(prefix_, actor), step);
  }
}

absl::StatusOr<std::optional<Orders>> Journal::OrdersToFollow() const {
  const absl::StatusOr<std::string> text =
      util::ReadFile(directory_ + kOrdersFile, SIZE_MAX);
  if (absl::IsNotFound(text.status())) return std::nullopt;
  if (!text.ok()) return text.status();
  Journals all;
  ReadLines(*text, all);
  Orders own;
  for (auto& [name, steps] : all.orders) {
    absl::string_view actor = name;
    if (absl::ConsumePrefix(&actor, prefix_)) {
      own.emplace(actor, std::move(steps));
    }
  }
  return own;
}

void Journal::NoteDivergence(absl::string_view how) {
  const int file = open((directory_ + kDivergenceFile).c_str(),
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return;
  std::ignore = write(file, how.data(), how.size());
  close(file);
}

bool Journal::AnyDivergence() const {
  return access((directory_ + kDivergenceFile).c_str(), F_OK) == 0;
}

Journals ReadJournals(const std::string& directory) {
  Journals journals;
  for (const std::string& path : JournalPaths(directory)) {
    std::string bytes = util::ReadFile(path, kMaxBytes).value_or("");
    if (bytes.size() < sizeof(Head)) continue;
    journals.operations += HeadOf(bytes.data()).operations;
    ReadLines(absl::string_view(bytes).substr(sizeof(Head)), journals);
  }
  journals.choices = choice::WithoutRepeats(std::move(journals.choices));
  journals.divergence =
      util::ReadFile(directory + kDivergenceFile, kMaxBytes).value_or("");
  return journals;
}

uint64_t MeasureProgress(const std::string& directory) {
  uint64_t progress = 0;
  for (const std::string& path : JournalPaths(directory)) {
    Head head{};
    std::ifstream(path).read(reinterpret_cast<char*>(&head), sizeof(head));
    progress += 1 + head.operations + head.steps;
  }
  return progress;
}

absl::Status WriteOrdersToFollow(const std::string& directory,
                                 const Orders& orders) {
  std::string text;
  for (const auto& [actor, steps] : orders) {
    const std::string name = absl::CEscape(actor);
    for (const std::string& step : steps) {
      absl::StrAppend(&text, "step\t", name, "\t", step, "\n");
    }
  }
  return util::WriteFile(directory + kOrdersFile, text);
}

}  // namespace fisim::run
