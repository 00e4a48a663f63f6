#include "sim/fabric/profile/refusals.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace fisim::profile {

void Refusals::Add(const Refusal& refusal) { refusals_.push_back(refusal); }

std::vector<Mismatch> Refusals::Explain() const {
  std::vector<Mismatch> mismatches;
  for (const auto& [field, form, names, requested, offered] : refusals_) {
    Mismatch mismatch = {.field = absl::StrCat("hints->", field)};
    switch (form) {
      case Form::kLimit:
        mismatch.requested = absl::StrCat(requested);
        mismatch.offered = absl::StrCat("at most ", offered);
        break;
      case Form::kSubset:
        mismatch.requested = JoinBits(names, requested);
        mismatch.offered =
            absl::StrCat(JoinBits(names, offered), " (lacks ",
                         JoinBits(names, requested & ~offered), ")");
        break;
      case Form::kSuperset:
        mismatch.requested = JoinBits(names, requested);
        mismatch.offered = absl::StrCat("only with ", JoinBits(names, offered));
        break;
      case Form::kValue:
        mismatch.requested = NameOf(names, requested);
        mismatch.offered = NameOf(names, offered);
        break;
    }
    mismatches.push_back(std::move(mismatch));
  }
  return mismatches;
}

}  // namespace fisim::profile
