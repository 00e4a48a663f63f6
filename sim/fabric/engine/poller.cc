#include "sim/fabric/engine/poller.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace fisim::engine {

void WaitDescriptor::Close() {
  if (fd_ >= 0) close(std::exchange(fd_, -1));
}

int WaitDescriptor::Get(std::function<void()> before_wake) {
  before_wake_ = std::move(before_wake);
  if (fd_ < 0) fd_ = eventfd(signalled_ ? 1 : 0, EFD_CLOEXEC | EFD_NONBLOCK);
  return fd_ >= 0 ? fd_ : -errno;
}

void WaitDescriptor::Signal() {
  if (std::exchange(signalled_, true) || fd_ < 0) return;
  if (before_wake_) std::exchange(before_wake_, nullptr)();
  eventfd_write(fd_, 1);
}

void WaitDescriptor::Clear() {
  eventfd_t count = 0;
  if (std::exchange(signalled_, false) && fd_ >= 0) eventfd_read(fd_, &count);
}

}  // namespace fisim::engine
