#include "sim/watch/hook/testing/fake_provider.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_trigger.h>
#include <rdma/providers/fi_prov.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <set>
#include <string>
#include <utility>

#include "sim/api/av.h"

namespace fisim::fake {
namespace {

// Of any class.
struct Object {
  union {
    fid_ep ep;
    ::fid fid;
    fid_fabric fabric;
    fid_domain domain;
    fid_cq cq;
    fid_av av;
    fid_mc group;
  };
  bool outer = false;
  // What an outer object has opened for itself.
  fid_fabric* inner_fabric = nullptr;
  ::fid* inner = nullptr;
  double value = 0;
  PeerContext peer{};
  std::deque<void*> entries;
  Object* bound_cq = nullptr;
};

std::set<const void*> objects;

Object& Own(const void* handle) {
  if (!objects.contains(handle)) {
    fputs("fake: that object is not mine\n", stderr);
    abort();
  }
  return *static_cast<Object*>(const_cast<void*>(handle));
}

template <typename Fid>
Fid* InnerOf(const Object& object) {
  return reinterpret_cast<Fid*>(object.inner);
}

int Close(fid* handle) {
  Object& object = Own(handle);
  if (object.inner != nullptr) fi_close(object.inner);
  if (object.inner_fabric != nullptr) fi_close(&object.inner_fabric->fid);
  objects.erase(handle);
  delete &object;
  return 0;
}

int Bind(fid* handle, fid* other, uint64_t flags) {
  Object& endpoint = Own(handle);
  Object& bound = Own(other);
  if (other->fclass != FI_CLASS_CQ) return 0;
  endpoint.bound_cq = &bound;
  if (endpoint.inner == nullptr) return 0;
  return fi_ep_bind(InnerOf<fid_ep>(endpoint), bound.inner, flags);
}

void Write(void* cq, void* op_context) {
  Object& queue = Own(cq);
  if (queue.peer.write != nullptr) {
    return queue.peer.write(queue.peer.owner, op_context);
  }
  queue.entries.push_back(op_context);
}

int Control(fid* /*handle*/, int command, void* argument) {
  if (command != FI_QUEUE_WORK) return command == FI_ENABLE ? 0 : -FI_ENOSYS;
  const auto& work = *static_cast<fi_deferred_work*>(argument);
  Own(work.triggering_cntr);
  Write(Own(work.op.msg->ep).bound_cq, work.op.msg->msg.context);
  return 0;
}

int OpenOps(fid* handle, const char* name, uint64_t flags, void** ops,
            void* context);

fi_ops object_ops = {sizeof(fi_ops), Close, Bind, Control, OpenOps};

template <typename Fid>
Object& Open(size_t fclass, void* context, Fid** result) {
  auto* object = new Object{};
  object->fid = {fclass, context, &object_ops};
  objects.insert(object);
  *result = reinterpret_cast<Fid*>(object);
  return *object;
}

fi_ops_cq cq_ops = {
    .size = sizeof(fi_ops_cq),
    .read = [](fid_cq* handle, void* entries, size_t count) -> ssize_t {
      Object& cq = Own(handle);
      if (cq.inner != nullptr) fi_cq_read(InnerOf<fid_cq>(cq), nullptr, 0);
      if (count == 0 || cq.entries.empty()) return -FI_EAGAIN;
      static_cast<fi_cq_entry*>(entries)->op_context = cq.entries.front();
      cq.entries.pop_front();
      return 1;
    }};

int OpenCq(fid_domain* handle, fi_cq_attr* attr, fid_cq** result,
           void* context) {
  const Object& domain = Own(handle);
  Object& cq = Open(FI_CLASS_CQ, context, result);
  cq.cq.ops = &cq_ops;
  if ((attr->flags & FI_PEER) != 0)
    cq.peer = *static_cast<PeerContext*>(context);
  if (domain.inner == nullptr) return 0;
  fi_cq_attr inner_attr = *attr;
  inner_attr.flags |= FI_PEER;
  PeerContext peer{Write, &cq};
  return fi_cq_open(InnerOf<fid_domain>(domain), &inner_attr,
                    reinterpret_cast<fid_cq**>(&cq.inner), &peer);
}

fi_ops_msg msg_ops = {
    .size = sizeof(fi_ops_msg),
    .send = [](fid_ep* handle, const void* buffer, size_t bytes, void* desc,
               fi_addr_t to, void* context) -> ssize_t {
      const Object& endpoint = Own(handle);
      if (endpoint.inner != nullptr) {
        return fi_send(InnerOf<fid_ep>(endpoint), buffer, bytes, desc, to,
                       context);
      }
      Write(endpoint.bound_cq, context);
      return 0;
    }};

fi_ops_cm cm_ops = {.size = sizeof(fi_ops_cm),
                    .getname = [](fid*, void*, size_t*) { return -FI_ENOSYS; },
                    .join =
                        [](fid_ep* handle, const void*, uint64_t,
                           fid_mc** result, void* context) {
                          Own(handle);
                          Open(FI_CLASS_MC, context, result).group.fi_addr =
                              kGroup;
                          return 0;
                        }};

int OpenEndpoint(fid_domain* handle, fi_info* info, fid_ep** result,
                 void* context) {
  const Object& domain = Own(handle);
  Object& endpoint = Open(FI_CLASS_EP, context, result);
  endpoint.ep.cm = &cm_ops;
  endpoint.ep.msg = &msg_ops;
  if (domain.inner == nullptr) return 0;
  return fi_endpoint(InnerOf<fid_domain>(domain), info,
                     reinterpret_cast<fid_ep**>(&endpoint.inner), nullptr);
}

api::AvOps av_ops = {
    .size = sizeof(api::AvOps),
    .insert =
        [](fid_av*, const void*, size_t, fi_addr_t* address, uint64_t, void*) {
          *address = 0;
          return 1;
        },
    .lookup = [](fid_av*, fi_addr_t, void*, size_t*) { return -FI_ENOSYS; },
    .insert_auth_key =
        [](fid_av* handle, const void*, size_t, fi_addr_t* key, uint64_t) {
          Own(handle);
          *key = kKey;
          return 0;
        }};

fi_ops_domain domain_ops = {
    .size = sizeof(fi_ops_domain),
    .av_open =
        [](fid_domain*, fi_av_attr*, fid_av** result, void* context) {
          Open(FI_CLASS_AV, context, result).av.ops =
              reinterpret_cast<fi_ops_av*>(&av_ops);
          return 0;
        },
    .cq_open = OpenCq,
    .endpoint = OpenEndpoint,
    .cntr_open =
        [](fid_domain*, fi_cntr_attr*, fid_cntr** result, void* context) {
          Open(FI_CLASS_CNTR, context, result);
          return 0;
        }};

Ops extensions = {
    .set_value =
        [](fid* domain, double value) {
          Own(domain).value = value;
          return 0;
        },
    .get_value = [](fid* domain) { return Own(domain).value; },
    .add =
        [](fid_ep* endpoint, size_t a, size_t b, size_t c, size_t d, size_t e,
           size_t f, size_t g, size_t h, size_t i, fid_cq* cq) {
          Own(endpoint);
          Own(cq);
          return a + b + c + d + e + f + g + h + i;
        },
    .open_cq =
        [](fid_domain* domain, fid_cq** cq) {
          fi_cq_attr attr{};
          return OpenCq(domain, &attr, cq, nullptr);
        },
    .motto = "as it was"};

int OpenOps(fid* handle, const char* name, uint64_t /*flags*/, void** ops,
            void* /*context*/) {
  if (std::string(name) == kOpsName) {
    *ops = &extensions;
  } else if (std::string(name) == kValueName) {
    *ops = &Own(handle).value;
  } else {
    return -FI_EINVAL;
  }
  return 0;
}

int OpenDomain(fid_fabric* handle, fi_info* info, fid_domain** result,
               void* context) {
  Object& domain = Open(FI_CLASS_DOMAIN, context, result);
  domain.domain.ops = &domain_ops;
  if (!Own(handle).outer) return 0;
  fi_fabric_attr attr = *info->fabric_attr;
  std::string name = "inner";
  attr.name = name.data();
  if (int error = fi_fabric(&attr, &domain.inner_fabric, nullptr)) return error;
  return fi_domain(domain.inner_fabric, info,
                   reinterpret_cast<fid_domain**>(&domain.inner), nullptr);
}

fi_ops_fabric fabric_ops = {.size = sizeof(fi_ops_fabric),
                            .domain = OpenDomain,
                            .trywait = [](fid_fabric*, fid** fids, int count) {
                              for (int i = 0; i < count; ++i) {
                                if (!Own(fids[i]).entries.empty())
                                  return -FI_EAGAIN;
                              }
                              return 0;
                            }};

fi_provider provider = {
    .version = FI_VERSION(1, 0),
    .fi_version = FI_VERSION(2, 6),
    .name = "fake",
    .getinfo =
        [](uint32_t, const char*, const char*, uint64_t, const fi_info* hints,
           fi_info** info) {
          if (hints == nullptr || hints->fabric_attr->name == nullptr) {
            return -FI_ENODATA;
          }
          *info = fi_dupinfo(hints);
          free(std::exchange((*info)->fabric_attr->prov_name, nullptr));
          return 0;
        },
    .fabric =
        [](fi_fabric_attr* attr, fid_fabric** result, void* context) {
          Object& fabric = Open(FI_CLASS_FABRIC, context, result);
          fabric.fabric.ops = &fabric_ops;
          fabric.outer = std::string(attr->name) == "outer";
          return 0;
        }};

}  // namespace

extern "C" FI_EXT_INI { return &provider; }

}  // namespace fisim::fake
