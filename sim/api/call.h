// The names of libfabric's calls, as faults, choices and reports use them.
#ifndef SIM_API_CALL_H_
#define SIM_API_CALL_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace fisim::api {

// What a data transfer does, whichever variant of the call posted it.
enum class Kind : uint8_t {
  kSend,
  kTaggedSend,
  kRecv,
  kTaggedRecv,
  kRead,
  kWrite,
  kAtomic,
  kFetchAtomic,
  kCompareAtomic,
};

constexpr bool IsSend(Kind kind) { return kind <= Kind::kTaggedSend; }
constexpr bool IsReceive(Kind kind) {
  return kind == Kind::kRecv || kind == Kind::kTaggedRecv;
}
constexpr bool IsMessage(Kind kind) { return kind <= Kind::kTaggedRecv; }
constexpr bool IsTagged(Kind kind) {
  return kind == Kind::kTaggedSend || kind == Kind::kTaggedRecv;
}
constexpr bool IsAtomic(Kind kind) { return kind >= Kind::kAtomic; }

// The data transfers come first, grouped by kind. Near relatives of the other
// calls, such as fi_cq_readfrom and fi_mr_regv, go by one name.
enum class Call : uint8_t {
  kSend,
  kSendv,
  kSendmsg,
  kInject,
  kSenddata,
  kInjectdata,
  kRecv,
  kRecvv,
  kRecvmsg,
  kTsend,
  kTsendv,
  kTsendmsg,
  kTinject,
  kTsenddata,
  kTinjectdata,
  kTrecv,
  kTrecvv,
  kTrecvmsg,
  kRead,
  kReadv,
  kReadmsg,
  kWrite,
  kWritev,
  kWritemsg,
  kInjectWrite,
  kWritedata,
  kInjectWritedata,
  kAtomic,
  kAtomicv,
  kAtomicmsg,
  kInjectAtomic,
  kFetchAtomic,
  kFetchAtomicv,
  kFetchAtomicmsg,
  kCompareAtomic,
  kCompareAtomicv,
  kCompareAtomicmsg,
  kGetinfo,
  kFabric,
  kDomain,
  kEndpoint,
  kScalableEp,
  kPassiveEp,
  kTxContext,
  kRxContext,
  kStxContext,
  kSrxContext,
  kEpAlias,
  kCqOpen,
  kCntrOpen,
  kEqOpen,
  kAvOpen,
  kWaitOpen,
  kPollOpen,
  kMrReg,
  kClose,
  kEpBind,
  kMrBind,
  kAvBind,
  kDomainBind,
  kEnable,
  kMrEnable,
  kMrRawAttr,
  kMrMapRaw,
  kMrUnmapKey,
  kControl,
  kOpenOps,
  kGetopt,
  kSetopt,
  kCancel,
  kSizeLeft,
  kQueryAtomic,
  kGetname,
  kSetname,
  kGetpeer,
  kListen,
  kConnect,
  kAccept,
  kReject,
  kShutdown,
  kAvInsert,
  kAvRemove,
  kAvLookup,
  kAvStraddr,
  kCqRead,
  kCqReaderr,
  kCqSread,
  kCqSignal,
  kEqRead,
  kEqReaderr,
  kEqSread,
  kEqWrite,
  kCntrRead,
  kCntrReaderr,
  kCntrAdd,
  kCntrSet,
  kCntrWait,
  kWait,
  kTrywait,
  kPoll,
  kPollAdd,
  kPollDel,
};

inline constexpr size_t kCallCount = static_cast<size_t>(Call::kPollDel) + 1;

constexpr bool IsTransfer(Call call) { return call <= Call::kCompareAtomicmsg; }

// Only for a call that IsTransfer.
constexpr Kind KindOf(Call call) {
  if (call <= Call::kInjectdata) return Kind::kSend;
  if (call <= Call::kRecvmsg) return Kind::kRecv;
  if (call <= Call::kTinjectdata) return Kind::kTaggedSend;
  if (call <= Call::kTrecvmsg) return Kind::kTaggedRecv;
  if (call <= Call::kReadmsg) return Kind::kRead;
  if (call <= Call::kInjectWritedata) return Kind::kWrite;
  if (call <= Call::kInjectAtomic) return Kind::kAtomic;
  if (call <= Call::kFetchAtomicmsg) return Kind::kFetchAtomic;
  return Kind::kCompareAtomic;
}

// The fi_*inject* calls, as opposed to other calls with the FI_INJECT flag.
constexpr bool IsInjectCall(Call call) {
  return call == Call::kInject || call == Call::kInjectdata ||
         call == Call::kTinject || call == Call::kTinjectdata ||
         call == Call::kInjectWrite || call == Call::kInjectWritedata ||
         call == Call::kInjectAtomic;
}

// The fi_*msg calls, whose flags replace the endpoint's op_flags.
constexpr bool TakesFlags(Call call) {
  return call == Call::kSendmsg || call == Call::kRecvmsg ||
         call == Call::kTsendmsg || call == Call::kTrecvmsg ||
         call == Call::kReadmsg || call == Call::kWritemsg ||
         call == Call::kAtomicmsg || call == Call::kFetchAtomicmsg ||
         call == Call::kCompareAtomicmsg;
}

// "fi_tsend".
absl::string_view Name(Call call);
std::optional<Call> CallNamed(absl::string_view name);

}  // namespace fisim::api

#endif  // SIM_API_CALL_H_
