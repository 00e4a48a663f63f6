// Turns each case into GoogleTest tests, one for each variant that it reaches.

#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/conformance/departures.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

struct Variant {
  const char* suffix;
  fi_ep_type type = FI_EP_RDM;
  uint64_t mode = 0;
  int mr_mode = 0;
};

constexpr uint64_t kEveryMode =
    FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_RX_CQ_DATA | FI_ASYNC_IOV;
constexpr int kEveryMrMode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
                             FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_RAW |
                             FI_MR_RMA_EVENT;

constexpr Variant kVariants[] = {
    {.suffix = ""},
    {.suffix = "/Connected", .type = FI_EP_MSG},
    {.suffix = "/ModeContext", .mode = FI_CONTEXT},
    {.suffix = "/ModeContext2", .mode = FI_CONTEXT2},
    {.suffix = "/ModeMsgPrefix", .mode = FI_MSG_PREFIX},
    {.suffix = "/ModeRxCqData", .mode = FI_RX_CQ_DATA},
    {.suffix = "/ModeAsyncIov", .mode = FI_ASYNC_IOV},
    {.suffix = "/ModeMrLocal", .mr_mode = FI_MR_LOCAL},
    {.suffix = "/ModeMrVirtAddr", .mr_mode = FI_MR_VIRT_ADDR},
    {.suffix = "/ModeMrAllocated", .mr_mode = FI_MR_ALLOCATED},
    {.suffix = "/ModeMrProvKey", .mr_mode = FI_MR_PROV_KEY},
    {.suffix = "/ModeMrEndpoint", .mr_mode = FI_MR_ENDPOINT},
    {.suffix = "/ModeMrRaw", .mr_mode = FI_MR_RAW},
    {.suffix = "/ModeMrRmaEvent", .mr_mode = FI_MR_RMA_EVENT},
    {.suffix = "/ModeAll", .mode = kEveryMode, .mr_mode = kEveryMrMode},
};

void SkipIfItDeparts(Fabric& fabric, const std::string& test) {
  if (std::getenv("CONFORMANCE_RUN_DEPARTURES") != nullptr) return;
  const std::string provider = fabric.provider() == "sim"
                                   ? "profile:" + fabric.profile().name
                                   : fabric.provider();
  if (const Departure* departure = FindDeparture(provider, test)) {
    fabric.Skip(absl::StrCat(provider, " departs from ", departure->page, ": ",
                             departure->what, " (", departure->evidence, ")"));
  }
}

class CaseTest : public testing::Test {
 public:
  CaseTest(std::string name, const Variant& variant, CaseFunction body,
           Where where)
      : name_(std::move(name)), variant_(variant), body_(body), where_(where) {}

  void TestBody() override {
    bool offers_everything = false;
    fisim::Test(
        [&](Fabric& fabric) {
          offers_everything = fabric.provider() == "sim" &&
                              (fabric.profile().name == "default" ||
                               fabric.profile().name == "strict");
          if (variant_.mode != 0 || variant_.mr_mode != 0) {
            Profile& profile = OwnProfile(fabric);
            profile.mode = variant_.mode;
            profile.mr_mode = variant_.mr_mode;
          }
          SkipIfItDeparts(fabric, name_);
          body_(fabric, Pair(fabric, variant_.type));
        },
        where_);
    // Otherwise a capability that went missing would turn cases green.
    EXPECT_FALSE(IsSkipped() && offers_everything)
        << "the default and strict profiles offer everything";
  }

 private:
  std::string name_;
  const Variant& variant_;
  CaseFunction body_;
  Where where_;
};

}  // namespace

bool Register(const char* suite, const char* name, Reach reach,
              CaseFunction body, Where where) {
  for (const Variant& variant : kVariants) {
    const std::string test = absl::StrCat(name, variant.suffix);
    testing::RegisterTest(suite, test.c_str(), nullptr, nullptr, where.file,
                          where.line, [=, &variant]() -> testing::Test* {
                            return new CaseTest(absl::StrCat(suite, ".", test),
                                                variant, body, where);
                          });
    if (reach == Reach::kOnce) break;
  }
  return true;
}

}  // namespace fisim::conformance
