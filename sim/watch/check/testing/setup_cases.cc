// The rules on discovery, objects, endpoints and connections.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "sim/api/domain.h"
#include "sim/watch/check/testing/rig.h"

namespace fisim::check {
namespace {

// Opens `a` and `b`, and runs `calls` while a thread is blocked on b's CQ.
void WhileAnotherWaits(Rig& rig, const std::function<void()>& calls) {
  rig.a = rig.Enabled(rig.Bound());
  rig.b = rig.Enabled(rig.Bound(0, rig.NewCq({.format = FI_CQ_FORMAT_CONTEXT,
                                              .wait_obj = FI_WAIT_UNSPEC})));
  std::thread waiter([&rig] {
    fi_cq_entry entry;
    fi_cq_sread(rig.b.cq, &entry, 1, nullptr, -1);
  });
  for (bool waiting = false; !waiting; std::this_thread::yield()) {
    const std::lock_guard lock(rig.layer());
    waiting = rig.layer().CurrentRank().polls != 0;
  }
  calls();
  Must(fi_cq_signal(rig.b.cq));
  waiter.join();
}

}  // namespace

std::vector<RuleCase> SetupCases() {
  return {
      {"warning[hints-inconsistent]", "ReadWithoutRma",
       [](Rig& rig, bool wrong) {
         rig.hints->caps = FI_MSG | FI_READ | (wrong ? 0 : FI_RMA);
         rig.GetInfo();
       }},
      {"error[hints-inconsistent]", "OpenedWithoutSource",
       [](Rig& rig, bool wrong) {
         rig.hints->caps |= FI_SOURCE | FI_SOURCE_ERR;
         rig.Start();
         rig.info->caps &= wrong ? ~FI_SOURCE : ~FI_SOURCE_ERR;
         fi_endpoint(rig.domain, rig.info, &rig.a.ep, nullptr);
       }},
      {"warning[getinfo-no-match]", "NeverAResult",
       [](Rig& rig, bool wrong) {
         rig.profile.caps &= ~FI_ATOMIC;
         rig.GetInfo();
         if (!wrong) rig.hints->caps = FI_MSG;
         rig.GetInfo();
         rig.checker().Finish();
       }},
      {"warning[info-exceeds-offer]", "RaisedInjectSize",
       [](Rig& rig, bool wrong) {
         rig.Start();
         rig.info->tx_attr->inject_size += wrong ? 1 : -1;
         fi_endpoint(rig.domain, rig.info, &rig.a.ep, nullptr);
       }},
      {"error[context-caps-not-subset]", "TaggedContext",
       [](Rig& rig, bool wrong) {
         rig.hints->caps = FI_MSG;
         rig.Start();
         rig.info->tx_attr->caps = wrong ? FI_TAGGED : 0;
         fi_endpoint(rig.domain, rig.info, &rig.a.ep, nullptr);
       }},
      {"error[use-after-close]", "Send",
       [](Rig& rig, bool wrong) {
         rig.Pair();
         Must(fi_close(wrong ? &rig.a.ep->fid : &rig.Bare()->fid));
         rig.Send();
       }},
      {"error[use-after-close]", "CloseTwice",
       [](Rig& rig, bool wrong) {
         fid_cq* cq = rig.NewCq();
         Must(fi_close(&cq->fid));
         if (wrong) fi_close(&cq->fid);
       }},
      {"error[close-while-referenced]", "CqFirst",
       [](Rig& rig, bool wrong) {
         rig.Pair();
         Must(rig.Receive());
         if (!wrong) Must(fi_close(&rig.b.ep->fid));
         fi_close(&rig.b.cq->fid);
       }},
      {"warning[object-leaked]", "Fabric",
       [](Rig& rig, bool wrong) {
         rig.Start();
         Must(fi_close(&rig.av->fid));
         Must(fi_close(&rig.domain->fid));
         if (!wrong) Must(fi_close(&rig.fabric->fid));
         rig.checker().Finish();
       }},
      {"error[cross-domain-bind]", "Cq",
       [](Rig& rig, bool wrong) {
         fid_ep* ep = rig.Bare();
         fid_domain* other = rig.NewDomain();
         if (wrong) rig.domain = other;
         fi_ep_bind(ep, &rig.NewCq()->fid, kBothWays);
       }},
      {"error[reserved-argument-nonzero]", "RegionOffset",
       [](Rig& rig, bool wrong) {
         rig.Start();
         fid_mr* region = nullptr;
         fi_mr_reg(rig.domain, rig.in, 8, kLocalAccess, wrong ? 4 : 0, 1, 0,
                   &region, nullptr);
       }},
      {"error[thread-model-violated]", "SendWhileAnotherWaits",
       [](Rig& rig, bool wrong) {
         rig.hints->domain_attr->threading =
             wrong ? FI_THREAD_DOMAIN : FI_THREAD_COMPLETION;
         WhileAnotherWaits(rig, [&rig] { rig.Send(); });
       }},
      {"error[control-not-serialized]", "RegisterWhileAnotherWaits",
       [](Rig& rig, bool wrong) {
         rig.hints->domain_attr->threading = FI_THREAD_DOMAIN;
         if (wrong)
           rig.hints->domain_attr->data_progress = api::kControlUnified;
         WhileAnotherWaits(rig, [&rig] { rig.Register(rig.in, 8, FI_RECV); });
       }},
      {"error[control-not-serialized]", "OnTheQueueThatAnotherWaitsOn",
       [](Rig& rig, bool wrong) {
         rig.hints->domain_attr->threading = FI_THREAD_COMPLETION;
         rig.hints->domain_attr->control_progress = api::kControlUnified;
         WhileAnotherWaits(rig, [&] {
           rig.Register(rig.in, 8, FI_RECV);
           rig.NameOf(wrong ? &rig.b.ep->fid : &rig.a.ep->fid);
         });
       }},
      {"warning[used-after-fork]", "Send",
       [](Rig& rig, bool wrong) {
         rig.Pair();
         Must(rig.Send());
         const pid_t child = fork();
         if (child == 0) {
           if (wrong) rig.Send();
           _exit(rig.Badges() ==
                         std::vector<std::string>{"warning[used-after-fork]"}
                     ? 1
                     : 0);
         }
         int status = 0;
         waitpid(child, &status, 0);
         rig.Send();
         if (WEXITSTATUS(status) == 1)
           rig.elsewhere = "warning[used-after-fork]";
       }},
      {"error[post-before-enable]", "Receive",
       [](Rig& rig, bool wrong) {
         rig.b = rig.Bound();
         if (!wrong) Must(fi_enable(rig.b.ep));
         rig.Receive();
       }},
      {"warning[enable-without-cq]", "NoReceiveCq",
       [](Rig& rig, bool wrong) {
         rig.hints->caps = FI_MSG | (wrong ? 0 : FI_SEND);
         fid_ep* ep = rig.Bare();
         Must(fi_ep_bind(ep, &rig.av->fid, 0));
         Must(fi_ep_bind(ep, &rig.NewCq()->fid, FI_TRANSMIT));
         fi_enable(ep);
       }},
      {"warning[enable-without-av]", "Rdm",
       [](Rig& rig, bool wrong) {
         fid_ep* ep = rig.Bare();
         if (!wrong) Must(fi_ep_bind(ep, &rig.av->fid, 0));
         Must(fi_ep_bind(ep, &rig.NewCq()->fid, kBothWays));
         fi_enable(ep);
       }},
      {"error[missing-eq]", "Connect",
       [](Rig& rig, bool wrong) {
         rig.Listen();
         fid_ep* ep = rig.Bare();
         Must(fi_ep_bind(ep, &rig.NewCq()->fid, kBothWays));
         if (!wrong) Must(fi_domain_bind(rig.domain, &rig.eq->fid, 0));
         fi_connect(ep, rig.NameOf(&rig.listener->fid).data(), nullptr, 0);
       }},
      {"error[bind-after-enable]", "Counter",
       [](Rig& rig, bool wrong) {
         const End end = rig.Bound();
         if (wrong) Must(fi_enable(end.ep));
         fi_ep_bind(end.ep, &rig.NewCounter()->fid, FI_SEND);
       }},
      {"error[duplicate-binding]", "SecondCq",
       [](Rig& rig, bool wrong) {
         fid_ep* ep = rig.Bare();
         Must(fi_ep_bind(ep, &rig.NewCq()->fid, FI_TRANSMIT));
         fi_ep_bind(ep, &rig.NewCq()->fid, wrong ? kBothWays : FI_RECV);
       }},
      {"error[direction-flags-invalid]", "Alias",
       [](Rig& rig, bool wrong) {
         rig.Pair();
         fid_ep* alias = nullptr;
         fi_ep_alias(rig.a.ep, &alias,
                     FI_COMPLETION | (wrong ? kBothWays : FI_TRANSMIT));
       }},
      {"error[rma-counter-without-cap]", "Endpoint",
       [](Rig& rig, bool wrong) {
         if (!wrong) rig.hints->caps |= FI_RMA_EVENT;
         fi_ep_bind(rig.Bare(), &rig.NewCounter()->fid, FI_REMOTE_WRITE);
       }},
      {"error[setopt-after-enable]", "FromApi2",
       [](Rig& rig, bool wrong) {
         if (wrong) rig.version = kApi2;
         rig.Pair();
         const int mode = FI_HMEM_P2P_DISABLED;
         fi_setopt(&rig.a.ep->fid, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P, &mode,
                   sizeof(mode));
       }},
      {"warning[post-on-dead-endpoint]", "AfterTheEvent",
       [](Rig& rig, bool wrong) {
         rig.Connect();
         Must(rig.Send());
         Must(fi_shutdown(rig.b.ep, 0));
         if (wrong) rig.AwaitEvent(FI_SHUTDOWN);
         rig.Send();
       }},
      {"error[wrong-endpoint-kind]", "Scalable",
       [](Rig& rig, bool wrong) {
         rig.Pair();
         fid_ep* scalable = nullptr;
         Must(fi_scalable_ep(rig.domain, rig.info, &scalable, nullptr));
         Must(fi_scalable_ep_bind(scalable, &rig.av->fid, 0));
         Must(fi_enable(scalable));
         fid_ep* context = nullptr;
         Must(fi_tx_context(scalable, 0, nullptr, &context, nullptr));
         Must(fi_ep_bind(context, &rig.a.cq->fid, FI_TRANSMIT));
         Must(fi_enable(context));
         rig.a.ep = wrong ? scalable : context;
         rig.Send();
       }},
      {"error[shared-context-misuse]", "NoneBound",
       [](Rig& rig, bool wrong) {
         rig.hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
         const End end = rig.Bound();
         fid_ep* shared = nullptr;
         Must(fi_srx_context(rig.domain, rig.info->rx_attr, &shared, nullptr));
         if (!wrong) Must(fi_ep_bind(end.ep, &shared->fid, 0));
         fi_enable(end.ep);
       }},
      {"error[send-before-connected]", "BeforeAccept",
       [](Rig& rig, bool wrong) {
         wrong ? rig.Request() : rig.Connect();
         rig.Send();
       }},
      {"error[connect-twice]", "SameEndpoint",
       [](Rig& rig, bool wrong) {
         rig.Request();
         fi_connect(wrong ? rig.a.ep : rig.Bound().ep,
                    rig.NameOf(&rig.listener->fid).data(), nullptr, 0);
       }},
      {"error[connreq-misuse]", "RejectAfterAccept",
       [](Rig& rig, bool wrong) {
         wrong ? rig.Accept() : rig.Request();
         fi_reject(rig.listener, rig.request->handle, nullptr, 0);
       }},
      {"error[connreq-misuse]", "AcceptOnAnotherEndpoint",
       [](Rig& rig, bool wrong) {
         rig.Request();
         if (!wrong) return rig.Accept();
         fi_accept(rig.Bound().ep, nullptr, 0);
       }},
      {"warning[cm-data-truncated]", "Connect",
       [](Rig& rig, bool wrong) {
         rig.profile.cm_data_size = 16;
         rig.Listen();
         fi_connect(rig.a.ep, rig.NameOf(&rig.listener->fid).data(), rig.out,
                    wrong ? 17 : 16);
       }},
      {"warning[name-before-ready]", "Getname",
       [](Rig& rig, bool wrong) {
         const End end = rig.Bound();
         if (!wrong) Must(fi_enable(end.ep));
         size_t bytes = sizeof(rig.in);
         fi_getname(&end.ep->fid, rig.in, &bytes);
       }},
  };
}

}  // namespace fisim::check
