#include "shim/failure_catcher.h"

#include <gtest/gtest-spi.h>

#include "shim/case.h"

namespace fisim::shim {
namespace {

class Catcher final : public testing::ScopedFakeTestPartResultReporter {
 public:
  explicit Catcher(Case& run)
      : ScopedFakeTestPartResultReporter(INTERCEPT_ALL_THREADS, nullptr),
        case_(run) {}

  void ReportTestPartResult(const testing::TestPartResult& result) override {
    if (result.skipped()) {
      case_.RecordSkip(result.message());
    } else if (result.failed()) {
      case_.Record({result.file_name(), result.line_number()}, result.message(),
                   result.fatally_failed());
    }
  }

 private:
  Case& case_;
};

}  // namespace

void CatchFailures(Case& run, absl::FunctionRef<void()> code) {
  const Catcher catcher(run);
  code();
}

}  // namespace fisim::shim
