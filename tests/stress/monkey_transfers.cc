#include "tests/stress/monkey.h"

namespace fisim::stress {

size_t Monkey::FillVector(std::array<iovec, kMaxSegments>& iov) {
  for (iovec& segment : iov) {
    segment = {&memory_[Below(2 * kMaxBytes)],
               OneIn(6) ? Below(kMaxBytes) : 8 * Below(40)};
  }
  if (OneIn(40)) iov[0].iov_base = nullptr;
  return OneIn(4) ? Below(kMaxSegments + 1) : 1;
}

uint64_t Monkey::Flags(void*& context) {
  context = OneIn(12) ? nullptr : &contexts_[Below(contexts_.size())];
  const uint64_t flags =
      Mostly({FI_COMPLETION, FI_COMPLETION, 0, FI_INJECT, FI_MORE, FI_FENCE,
              FI_REMOTE_CQ_DATA, FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE,
              FI_MULTI_RECV, FI_PEEK, FI_PEEK | FI_CLAIM, FI_CLAIM,
              FI_CLAIM | FI_DISCARD, FI_PEEK | FI_DISCARD, FI_TRIGGER});
  if ((flags & FI_TRIGGER) != 0) {
    triggered_.trigger.threshold = {Pick<fid_cntr>(FI_CLASS_CNTR), Below(8)};
    context = &triggered_;
  }
  return flags;
}

void Monkey::Transfer() {
  constexpr size_t kClasses[] = {FI_CLASS_SRX_CTX, FI_CLASS_TX_CTX,
                                 FI_CLASS_RX_CTX, FI_CLASS_SEP};
  auto* ep = Pick<fid_ep>(OneIn(6) ? kClasses[Below(std::size(kClasses))]
                                   : size_t{FI_CLASS_EP});
  if (ep == nullptr) return;
  std::array<iovec, kMaxSegments> iov{};
  const size_t count = FillVector(iov);
  std::array<void*, kMaxSegments> descriptors{};
  if (auto* region = Pick<fid_mr>(FI_CLASS_MR); region != nullptr && OneIn(4)) {
    descriptors.fill(OneIn(3) ? static_cast<void*>(region)
                              : fi_mr_desc(region));
  }
  void** desc = OneIn(3) ? nullptr : descriptors.data();
  const fi_addr_t peer = Mostly({0, 1, 2, 3, Below(12), FI_ADDR_UNSPEC});
  void* context = nullptr;
  const uint64_t flags = Flags(context);

  const fi_msg plain{iov.data(), desc, count, peer, context, random_()};
  const fi_msg_tagged tagged{
      iov.data(),        desc,   count, peer, Mostly({0, 1, 2}),
      Mostly({0, 0, 3}), context};
  std::array<fi_rma_iov, kMaxSegments> remote{};
  std::array<fi_rma_ioc, kMaxSegments> remote_elements{};
  std::array<fi_ioc, kMaxSegments> elements{};
  for (size_t i = 0; i < kMaxSegments; ++i) {
    remote[i] = {Mostly({0, 64}), Mostly({iov[i].iov_len}), Mostly({0, 1, 2})};
    // No datatype is longer than 32 bytes.
    elements[i] = {iov[i].iov_base, iov[i].iov_len / 32};
    remote_elements[i] = {remote[i].addr, Mostly({elements[i].count}),
                          remote[i].key};
  }
  const size_t remote_count = OneIn(8) ? Below(kMaxSegments + 1) : count;
  const fi_msg_rma rma{iov.data(),    desc,         count,  peer,
                       remote.data(), remote_count, context};
  const fi_msg_atomic atomic{elements.data(),
                             desc,
                             count,
                             peer,
                             remote_elements.data(),
                             remote_count,
                             static_cast<fi_datatype>(Below(18)),
                             static_cast<fi_op>(Below(21)),
                             context};
  switch (Below(12)) {
    case 0:
      fi_sendmsg(ep, &plain, flags);
      break;
    case 1:
      fi_recvmsg(ep, &plain, flags);
      break;
    case 2:
      fi_tsendmsg(ep, &tagged, flags);
      break;
    case 3:
    case 4:
      fi_trecvmsg(ep, &tagged, flags);
      break;
    case 5:
      fi_tinject(ep, iov[0].iov_base, iov[0].iov_len, peer, tagged.tag);
      break;
    case 6:
      fi_recv(ep, iov[0].iov_base, iov[0].iov_len, descriptors[0], peer,
              context);
      break;
    case 7:
      fi_writemsg(ep, &rma, flags);
      break;
    case 8:
      fi_readmsg(ep, &rma, flags);
      break;
    case 9:
      fi_atomicmsg(ep, &atomic, flags);
      break;
    case 10:
      fi_fetch_atomicmsg(ep, &atomic, elements.data(), desc, count, flags);
      break;
    default:
      fi_compare_atomicmsg(ep, &atomic, elements.data(), desc, count,
                           elements.data(), desc, count, flags);
  }
}

}  // namespace fisim::stress
