#include "sim/decide/schedule/fiber.h"

#include <link.h>
#include <sys/auxv.h>

#include <boost/context/detail/fcontext.hpp>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "sim/decide/schedule/native.h"

namespace fisim::schedule {
namespace {

// boost::context::fiber unwinds a fiber that is destroyed while suspended,
// which must not happen to the C frames of a crashed rank.
namespace fcontext = boost::context::detail;

#if defined(__x86_64__)
bool CanSetThreadPointer() {
  constexpr uint64_t kFsGsBase = 1 << 1;  // HWCAP2_FSGSBASE, since Linux 5.9.
  return (getauxval(AT_HWCAP2) & kFsGsBase) != 0;
}
void* ThreadPointer() {
  void* pointer;
  asm volatile("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}
void SetThreadPointer(void* pointer) {
  asm volatile("wrfsbase %0" : : "r"(pointer) : "memory");
}
#else
bool CanSetThreadPointer() { return false; }
void* ThreadPointer() { std::abort(); }
void SetThreadPointer(void*) { std::abort(); }
#endif

// A thread that sleeps for good, and lends its stack and its thread-local
// storage to one fiber after another.
struct Donor {
  pthread_t thread;
  void* thread_pointer = nullptr;
  char* stack_top = nullptr;
  Gate parking;
  bool parked = false;
};

void* Donate(void* argument) {
  // Room for the frames that the sleeping thread itself needs, a signal
  // handler's included: glibc uses one for setuid, and it cannot be blocked.
  constexpr size_t kReservedBytes = 32 << 10;
  auto& donor = *static_cast<Donor*>(argument);
  donor.thread_pointer = ThreadPointer();
  donor.stack_top =
      static_cast<char*>(__builtin_frame_address(0)) - kReservedBytes;
  ParkForever(donor.parking);
}

std::vector<Donor*>& FreeDonors() {
  static std::vector<Donor*>* const donors = [] {
    // A forked child reuses the stacks of the threads that it does not have.
    pthread_atfork(nullptr, nullptr, [] { FreeDonors().clear(); });
    return new std::vector<Donor*>;
  }();
  return *donors;
}

Donor& TakeDonor() {
  std::vector<Donor*>& donors = FreeDonors();
  if (!donors.empty()) {
    Donor& donor = *donors.back();
    donors.pop_back();
    return donor;
  }
  auto& donor = *new Donor;
  donor.thread = StartNativeThread(Donate, &donor);
  MarkUnjoinable(donor.thread);

  return donor;
}

// Gives a library's thread-local variables the values that a new thread has.
// libc keeps its own: they hold the allocator's cache of that thread.
int ResetThreadLocals(dl_phdr_info* library, size_t, void*) {
  auto* block = static_cast<char*>(library->dlpi_tls_data);
  if (block == nullptr) return 0;
  for (const auto& segment :
       std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_TLS) continue;
    const auto* error = reinterpret_cast<char*>(&errno);
    if (error >= block && error < block + segment.p_memsz) break;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader deals in integers.
    const auto* image =
        reinterpret_cast<const char*>(library->dlpi_addr + segment.p_vaddr);
    std::memcpy(block, image, segment.p_filesz);
    std::memset(block + segment.p_filesz, 0,
                segment.p_memsz - segment.p_filesz);
  }
  return 0;
}

class Fiber final : public Context {
 public:
  Fiber() : thread_pointer_(ThreadPointer()), carrier_(ThisThreadId()) {}

  Fiber(Main main, void* argument)
      : donor_(&TakeDonor()), main_(main), argument_(argument) {}

  ~Fiber() override {
    if (donor_ != nullptr) FreeDonors().push_back(donor_);
  }

  pthread_t thread() const override { return donor_->thread; }
  void Disown() override {}
  pid_t carrier() const override { return carrier_; }

  void SwitchTo(Context& next) override {
    next_ = static_cast<Fiber*>(&next);
    if (next_->thread_pointer_ == nullptr) next_->Prepare();
    next_->carrier_ = carrier_;
    SetThreadPointer(next_->thread_pointer_);
    Arrive(fcontext::jump_fcontext(next_->registers_, this));
  }

 private:
  // Put off until the first switch, so that new donors start side by side.
  void Prepare() {
    if (!std::exchange(donor_->parked, true)) donor_->parking.Pass();
    thread_pointer_ = donor_->thread_pointer;
    // Only the top matters; the donor's guard page marks the bottom.
    registers_ = fcontext::make_fcontext(donor_->stack_top, 0, Start);
  }

  // Saves the fiber that was left, and returns the one that now runs.
  static Fiber& Arrive(fcontext::transfer_t transfer) {
    auto& left = *static_cast<Fiber*>(transfer.data);
    left.registers_ = transfer.fctx;
    return *left.next_;
  }

  static void Start(fcontext::transfer_t transfer) {
    Fiber& self = Arrive(transfer);
    dl_iterate_phdr(ResetThreadLocals, nullptr);
    errno = 0;
    self.SwitchTo(self.main_(self.argument_));
  }

  Donor* donor_ = nullptr;
  void* thread_pointer_ = nullptr;
  Main main_ = nullptr;
  void* argument_ = nullptr;
  fcontext::fcontext_t registers_ = nullptr;
  Fiber* next_ = nullptr;
  pid_t carrier_ = 0;
};

}  // namespace

bool FibersAreSupported() { return CanSetThreadPointer(); }

std::unique_ptr<Context> FiberOfThisThread() {
  return std::make_unique<Fiber>();
}

std::unique_ptr<Context> NewFiber(Context::Main main, void* argument) {
  return std::make_unique<Fiber>(main, argument);
}

}  // namespace fisim::schedule
