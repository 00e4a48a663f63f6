// fi_cntr(3).
#ifndef SIM_API_COUNTER_H_
#define SIM_API_COUNTER_H_

#include <rdma/fi_eq.h>

#include <cstdint>

#include "sim/api/domain.h"
#include "sim/api/fabric.h"

namespace fisim::api {

// The two values of a counter.
enum class Tally : uint8_t { kSuccesses, kErrors };

class Counter : public Waitable {
 public:
  static constexpr Class kClass = Class::kCounter;

  virtual uint64_t Read(Tally tally) = 0;
  virtual int Add(Tally tally, uint64_t value) = 0;
  virtual int Set(Tally tally, uint64_t value) = 0;
  virtual int Wait(uint64_t threshold, int timeout_ms) = 0;

 protected:
  Counter(Domain& domain, const fi_cntr_attr& attr);
};

}  // namespace fisim::api

#endif  // SIM_API_COUNTER_H_
