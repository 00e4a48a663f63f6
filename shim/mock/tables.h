// The ops tables of one watched object, and the copies that take their place.
#ifndef SHIM_MOCK_TABLES_H_
#define SHIM_MOCK_TABLES_H_

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <tuple>

namespace fisim::shim {

class Tables {
 public:
  explicit Tables(fid* object) : object_(object) {}
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  // Gives the object copies of its tables, which are then open to change.
  void Install();
  // Gives it its own back. A provider may write to those, swap or free them
  // when an endpoint is bound, enabled or closed; verbs does.
  void Remove();
  // False also if another object has since taken this one's address.
  bool installed() const { return object_->ops == &SwapOf<fi_ops>().copy; }

  // All null if the object has no such table.
  template <typename Table>
  Table& Copy() {
    return std::get<Swap<Table>>(swaps_).copy;
  }
  template <typename Table>
  const Table& Original() const {
    return *SwapOf<Table>().original;
  }

 private:
  template <typename Table>
  struct Swap {
    Table** slot = nullptr;
    Table* original = nullptr;
    Table copy{};
  };

  template <typename Table>
  const Swap<Table>& SwapOf() const {
    return std::get<Swap<Table>>(swaps_);
  }
  template <typename Fid, typename... Table>
  void Replace(Table* Fid::*... slots);

  fid* const object_;
  std::tuple<Swap<fi_ops>, Swap<fi_ops_fabric>, Swap<fi_ops_domain>,
             Swap<fi_ops_mr>, Swap<fi_ops_ep>, Swap<fi_ops_cm>,
             Swap<fi_ops_msg>, Swap<fi_ops_tagged>, Swap<fi_ops_rma>,
             Swap<fi_ops_atomic>, Swap<fi_ops_av>, Swap<fi_ops_cq>,
             Swap<fi_ops_cntr>, Swap<fi_ops_eq>>
      swaps_;
};

}  // namespace fisim::shim

#endif  // SHIM_MOCK_TABLES_H_
