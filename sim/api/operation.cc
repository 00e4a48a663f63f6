#include "sim/api/operation.h"

#include <complex>

namespace fisim::api {

size_t SizeOf(fi_datatype datatype) {
  static constexpr size_t kSizes[] = {1,
                                      1,
                                      2,
                                      2,
                                      4,
                                      4,
                                      8,
                                      8,
                                      sizeof(float),
                                      sizeof(double),
                                      sizeof(std::complex<float>),
                                      sizeof(std::complex<double>),
                                      sizeof(long double),
                                      sizeof(std::complex<long double>),
                                      16,
                                      16};
  const auto index = static_cast<size_t>(datatype);
  return index < std::size(kSizes) ? kSizes[index] : 0;
}

}  // namespace fisim::api
