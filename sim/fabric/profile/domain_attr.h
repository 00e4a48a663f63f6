// fi_domain_attr is the one part of an fi_info that has grown since 1.17. What
// follows its `tclass` is there or not by the running release, whatever the
// headers say that the plugin was built with, so it is never assigned whole.
#ifndef SIM_FABRIC_PROFILE_DOMAIN_ATTR_H_
#define SIM_FABRIC_PROFILE_DOMAIN_ATTR_H_

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>

namespace fisim::profile {

struct NewerDomainFields {
  size_t max_ep_auth_key;   // From 1.20.
  uint32_t max_group_id;    // From 2.0.
  uint64_t max_cntr_value;  // From 2.5, as is the next.
  uint64_t max_err_cntr_value;
};

// Those that a caller of this API version lacks read 0.
NewerDomainFields ReadNewerFields(const fi_domain_attr& hints,
                                  uint32_t version);

// `to` comes from fi_allocinfo. Its newer fields get the simulator's values.
void CopyDomainAttr(const fi_domain_attr& from, fi_domain_attr& to);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_DOMAIN_ATTR_H_
