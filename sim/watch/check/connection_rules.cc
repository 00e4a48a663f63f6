// The rules of fi_cm(3).

#include <netinet/in.h>

#include <cstring>

#include "sim/watch/check/watch.h"
#include "sim/watch/check/words.h"

namespace fisim::check {
namespace {

using api::Call;

// A real provider's requests are its own objects, and not ours to look into.
api::Object* ObjectBehind(const Watch& watch, fid_t handle) {
  const bool ours = watch.options.simulated ||
                    (handle != nullptr && handle->fclass == FI_CLASS_PEP);
  return ours ? api::Object::Find(handle) : nullptr;
}

bool HasPort(const fi_info& info) {
  if (info.src_addr == nullptr) return false;
  const bool socket = info.addr_format == FI_SOCKADDR ||
                      info.addr_format == FI_SOCKADDR_IN ||
                      info.addr_format == FI_SOCKADDR_IN6;
  if (!socket || info.src_addrlen < sizeof(sockaddr_in)) return true;
  // IPv6 has its port in the same place.
  sockaddr_in address;
  std::memcpy(&address, info.src_addr, sizeof(address));
  return address.sin_port != 0;
}

void CheckUnanswered(Watch& watch, Call call, api::ObjectId request) {
  const auto answer = watch.answers.find(request);
  if (answer == watch.answers.end()) return;
  if (Draft finding = watch.reporter.Error("connreq-misuse", call)) {
    finding
        .Say("%s uses a connection request that %s has already answered",
             api::Name(call), api::Name(answer->second.first))
        .Detail("answer", Describe(answer->second.second))
        .Fix(
            "accept or reject each FI_CONNREQ once, and then forget its "
            "handle");
  }
}

void CheckData(Watch& watch, Call call, api::Endpoint& endpoint, size_t given) {
  size_t limit = 0;
  size_t bytes = sizeof(limit);
  if (given == 0 ||
      endpoint.GetOption(FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &limit, bytes) !=
          0 ||
      given <= limit) {
    return;
  }
  if (Draft finding = watch.reporter.Warning("cm-data-truncated", call)) {
    finding
        .Say("%s on %s passes %s of data, and all past %d is dropped",
             api::Name(call), endpoint.name(), Counted(given, "byte"), limit)
        .Fix("keep within FI_OPT_CM_DATA_SIZE, and send the rest as a message");
  }
}

void CheckHasEq(Watch& watch, Call call, const api::Endpoint& endpoint) {
  if (endpoint.eq() != nullptr) return;
  if (Draft finding = watch.reporter.Error("missing-eq", call)) {
    finding
        .Say("%s on %s, which has no EQ to report the connection on",
             api::Name(call), endpoint.name())
        .Fix("bind an EQ first");
  }
}

void CheckAccept(Watch& watch, api::Endpoint& endpoint) {
  const api::ObjectId request = NotesOf(endpoint).request;
  if (request != api::ObjectId::kNone || !watch.options.simulated) {
    return CheckUnanswered(watch, Call::kAccept, request);
  }
  if (Draft finding = watch.reporter.Error("connreq-misuse", Call::kAccept)) {
    finding
        .Say("fi_accept on %s, which was not opened from a connection request",
             endpoint.name())
        .Fix("pass the fi_info of the FI_CONNREQ event to fi_endpoint");
  }
}

void ReportEarlyName(Watch& watch, Call call, const api::Endpoint& endpoint,
                     const char* state, const char* fix) {
  if (Draft finding = watch.reporter.Warning("name-before-ready", call)) {
    finding
        .Say("%s on %s, which is not %s yet, need not give a valid address",
             api::Name(call), endpoint.name(), state)
        .Fix(fix);
  }
}

// The provider may have dropped its operations without a word.
void NoteEnd(Watch& watch, api::Endpoint& endpoint) {
  EndpointNotes& notes = NotesOf(endpoint);
  notes.saw_end = true;
  notes.plain_calls = 0;
  for (const api::Ticket ticket : notes.tickets) {
    if (Flight* flight = watch.flights.Find(ticket)) Doubt(*flight);
  }
}

}  // namespace

void CheckHandle(Watch& watch, const api::Invocation& invocation) {
  const auto* info = Given<fi_info>(invocation);
  if (info == nullptr) return;
  if (const api::Object* origin = ObjectBehind(watch, info->handle)) {
    CheckUnanswered(watch, invocation.call, origin->id());
  }
}

void NoteHandle(Watch& watch, api::Endpoint& endpoint, const fi_info& info) {
  EndpointNotes& notes = NotesOf(endpoint);
  notes.named = HasPort(info);
  if (endpoint.attributes().ep.type == FI_EP_MSG) {
    watch.connected_endpoints[endpoint.fid()] = &endpoint;
  }
  api::Object* origin = ObjectBehind(watch, info.handle);
  if (origin == nullptr || endpoint.role() != api::Role::kPlain) return;
  notes.named = true;
  if (auto* passive = origin->As<api::Endpoint>()) {
    NotesOf(*passive).handed_on = true;
  } else {
    notes.request = origin->id();
  }
}

void BeforeConnectionCall(Watch& watch, api::Endpoint& endpoint,
                          const api::Invocation& invocation) {
  const Call call = invocation.call;
  const EndpointNotes& notes = NotesOf(endpoint);
  if (notes.handed_on && call != Call::kClose) {
    if (Draft finding = watch.reporter.Error("wrong-endpoint-kind", call)) {
      finding
          .Say("%s on %s, whose address an active endpoint has taken over",
               api::Name(call), endpoint.name())
          .Fix("only close the passive endpoint after that")
          .ManPage("fi_endpoint(3), fi_endpoint");
    }
  }
  if (call >= Call::kListen && call <= Call::kAccept) {
    CheckHasEq(watch, call, endpoint);
  }
  const auto* arguments =
      std::get_if<api::ConnectionArguments>(&invocation.arguments);
  if (arguments == nullptr) return;
  CheckData(watch, call, endpoint, arguments->data_bytes);
  if (call == Call::kAccept) CheckAccept(watch, endpoint);
  if (const api::Object* request = ObjectBehind(watch, arguments->handle)) {
    CheckUnanswered(watch, call, request->id());
  }
  if (call == Call::kConnect && notes.asked_to_connect) {
    if (Draft finding = watch.reporter.Error("connect-twice", call)) {
      finding
          .Say("fi_connect on %s, which has connected before", endpoint.name())
          .Fix("open a new endpoint for each attempt");
    }
  }
}

void AfterConnectionCall(Watch& watch, api::Endpoint& endpoint,
                         const api::Invocation& invocation) {
  EndpointNotes& notes = NotesOf(endpoint);
  const Call call = invocation.call;
  switch (call) {
    case Call::kConnect:
      notes.asked_to_connect = true;
      break;
    case Call::kAccept:
      if (notes.request == api::ObjectId::kNone) break;
      watch.answers.try_emplace(notes.request, call, watch.Here());
      break;
    case Call::kReject:
      if (const api::Object* request = ObjectBehind(
              watch, std::get<api::ConnectionArguments>(invocation.arguments)
                         .handle)) {
        watch.answers.try_emplace(request->id(), call, watch.Here());
      }
      break;
    case Call::kShutdown:
      NoteEnd(watch, endpoint);
      break;
    case Call::kEnable:
      notes.saw_end = false;
      break;
    case Call::kSetname:
      notes.named = true;
      break;
    case Call::kGetname:
      if (endpoint.enabled() || notes.named ||
          endpoint.role() == api::Role::kScalable) {
        break;
      }
      ReportEarlyName(watch, call, endpoint, "enabled",
                      "call it after fi_enable, fi_listen or fi_setname");
      break;
    case Call::kGetpeer:
      if (endpoint.connection() >= api::Connection::kConnected) break;
      ReportEarlyName(watch, call, endpoint, "connected",
                      "call it after the FI_CONNECTED event");
      break;
    default:
      break;
  }
}

void NoteEvent(Watch& watch, const api::EventArguments& event, ssize_t result) {
  if (result < static_cast<ssize_t>(sizeof(fid_t)) ||
      (*event.event != FI_CONNECTED && *event.event != FI_SHUTDOWN)) {
    return;
  }
  // The event may be one that the program wrote, or older than a close, so its
  // fid is only compared.
  fid_t subject = nullptr;
  std::memcpy(static_cast<void*>(&subject), event.buffer, sizeof(fid_t));
  const auto found = watch.connected_endpoints.find(subject);
  if (found == watch.connected_endpoints.end()) return;
  if (*event.event == FI_CONNECTED) {
    NotesOf(*found->second).saw_connected = true;
  } else {
    NoteEnd(watch, *found->second);
  }
}

void CheckConnected(Post& post) {
  const api::Endpoint& endpoint = post.endpoint;
  if (post.notes.saw_end) {
    if (Draft finding = post.Warning("post-on-dead-endpoint")) {
      finding
          .Say("%s on %s, whose connection has ended", post.call_name(),
               endpoint.name())
          .Fix(
              "after fi_shutdown or FI_SHUTDOWN, only drain the CQ and close "
              "the endpoint");
    }
    return;
  }
  if (post.receive() || post.notes.saw_connected || !endpoint.enabled() ||
      post.attributes().ep.type != FI_EP_MSG ||
      endpoint.role() != api::Role::kPlain) {
    return;
  }
  const api::Connection connection = endpoint.connection();
  const bool definite =
      connection == api::Connection::kNone ||
      (connection == api::Connection::kPending && post.watch.options.simulated);
  if (Draft finding = post.Report("send-before-connected", ErrorIf(definite))) {
    finding
        .Say("%s on %s, %s", post.call_name(), endpoint.name(),
             definite ? "which is not connected yet"
                      : "whose FI_CONNECTED event has not been read")
        .Fix("wait for FI_CONNECTED on the EQ before the first transmit");
  }
}

void ReportUnanswered(Watch& watch, api::Object& request) {
  if (Draft finding = watch.reporter.Warning("connreq-misuse",
                                             {Call::kListen, RawCallSite{}})) {
    finding.Say("the connection request %s was never answered", request.name())
        .Fix("accept or reject every FI_CONNREQ");
  }
}

}  // namespace fisim::check
