// The hints that one fi_info cannot meet. Most refusals are never shown, so
// they are kept as numbers and become text only on demand.
#ifndef SIM_FABRIC_PROFILE_REFUSALS_H_
#define SIM_FABRIC_PROFILE_REFUSALS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "sim/fabric/profile/names.h"

namespace fisim::profile {

// A hint that the profile cannot meet.
struct Mismatch {
  std::string field;  // "hints->caps".
  std::string requested;
  std::string offered;
};

// Each `field` is a literal, and is relative to the hints: "tx_attr->size".
class Refusals {
 public:
  size_t size() const { return refusals_.size(); }
  bool empty() const { return refusals_.empty(); }

  void AtMost(const char* field, uint64_t requested, uint64_t offered) {
    if (requested > offered) Add({field, Form::kLimit, {}, requested, offered});
  }
  void Subset(const char* field, Names names, uint64_t requested,
              uint64_t offered) {
    if (requested & ~offered) {
      Add({field, Form::kSubset, names, requested, offered});
    }
  }
  // For mode bits, which run the other way.
  void Superset(const char* field, Names names, uint64_t supported,
                uint64_t demanded) {
    if (demanded & ~supported) {
      Add({field, Form::kSuperset, names, supported, demanded});
    }
  }
  void Differs(const char* field, Names names, uint64_t requested,
               uint64_t offered) {
    Add({field, Form::kValue, names, requested, offered});
  }

  std::vector<Mismatch> Explain() const;

 private:
  enum class Form : uint8_t { kLimit, kSubset, kSuperset, kValue };

  struct Refusal {
    const char* field;
    Form form;
    Names names;
    uint64_t requested;
    uint64_t offered;
  };

  void Add(const Refusal& refusal);

  absl::InlinedVector<Refusal, 4> refusals_;
};

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_REFUSALS_H_
