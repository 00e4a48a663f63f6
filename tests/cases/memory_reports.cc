// Who owns contexts, buffers, regions and objects, and until when.

#include <array>
#include <cstring>
#include <string>

#include "tests/cases/reports.h"

namespace fisim::cases {

void OwnObjectAsContext(Fabric& fabric, Form form) {
  struct Request {
    fi_context2 for_the_provider = {};
    std::array<uint64_t, 8> own_state = {};
  };
  Two(
      fabric, {},
      [](Side& me) {
        me.Barrier();
        me->Send(me.peer, "x");
      },
      [&](Side& me) {
        Request request;
        void* context = form == kMistaken
                            ? static_cast<void*>(&request.own_state)
                            : &request.for_the_provider;
        Buffer& inbox = me->NewBuffer(1);
        me.Start([&](void*) {
          return fi_recv(me.ep, inbox.message(), inbox.message_size(),
                         inbox.desc(), FI_ADDR_UNSPEC, context);
        });
        const uint64_t attempts = ++request.own_state[0];
        me.Barrier();
        me.Finish(context);
        EXPECT_EQ(attempts, 1);
      });
}

void UnregisteredLocalBuffer(Fabric& fabric, Form form) {
  Two(
      fabric, {},
      [&](Side& me) {
        Buffer& note = me->NewBuffer(Pattern(500));
        me.Do([&](void* context) {
          return fi_send(me.ep, note.message(), note.message_size(),
                         form == kMistaken ? nullptr : note.desc(), me.peer,
                         context);
        });
      },
      [](Side& me) { EXPECT_TRUE(SameBytes(me->Recv().bytes, Pattern(500))); });
}

void KeyReadBeforeEnable(Fabric& fabric, Form form) {
  Two(
      fabric,
      {.caps = FI_RMA,
       .hints =
           [](fi_info& hints) {
             hints.domain_attr->mr_mode =
                 FI_MR_ENDPOINT | FI_MR_PROV_KEY | FI_MR_ALLOCATED;
           }},
      [](Side& me) {
        const auto key = me.self.FetchValue<uint64_t>(me.peer_name, "key");
        EXPECT_EQ(me->Read({.peer = me.peer, .key = key}, 5), "table");
        me.Barrier();
      },
      [&](Side& me) {
        std::string memory = "table";
        const auto region =
            Own<fid_mr>(me.self, "fi_mr_reg", [&](fid_mr** out) {
              return fi_mr_reg(me->domain(), memory.data(), memory.size(),
                               FI_REMOTE_READ, 0, 4242, 0, out, nullptr);
            });
        const uint64_t early_key = fi_mr_key(region.get());
        if ((me.info.domain_attr->mr_mode & FI_MR_ENDPOINT) != 0) {
          ASSERT_EQ(fi_mr_bind(region.get(), &me.ep->fid, 0), 0);
          ASSERT_EQ(fi_mr_enable(region.get()), 0);
        }
        me.self.PublishValue(
            "key", form == kMistaken ? early_key : fi_mr_key(region.get()));
        me.Barrier();
      });
}

void BufferReusedWhileRegistered(Fabric& fabric, Form form) {
  InjectIfSimulated(fabric, "delay write by=5s");
  Two(
      fabric, {.caps = FI_RMA},
      [](Side& me) {
        me->Write(me.Remote("bulk"), "old data");
        me.self.Publish("ended");
      },
      [&](Side& me) {
        Buffer& bulk = me->Expose("bulk", 8);
        me.Linger();  // The request times out.
        if (form == kCorrected) {
          me.self.Fetch(me.peer_name, "ended");
          me->Deregister(bulk);
        }
        std::memcpy(bulk.data(), "new data", 8);
        me.self.Fetch(me.peer_name, "ended");
        EXPECT_EQ(bulk.view(), "new data") << "a late write landed";
      });
}

void RegionClosedInFlight(Fabric& fabric, Form form) {
  Two(
      fabric, {},
      [&](Side& me) {
        Buffer& note = me->NewBuffer(Pattern(500));
        void* send = me.Start([&](void* context) {
          return fi_send(me.ep, note.message(), note.message_size(),
                         note.desc(), me.peer, context);
        });
        if (form == kMistaken) me->Deregister(note);
        me.Finish(send);
        if (form == kCorrected) me->Deregister(note);
      },
      [](Side& me) { EXPECT_TRUE(SameBytes(me->Recv().bytes, Pattern(500))); });
}

void UninitializedErrorEntry(Fabric& fabric, Form form) {
  Solo(fabric, [&](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{}.Options());
    ASSERT_EQ(fi_cancel(&endpoint.ep()->fid, endpoint.PostRecv()), 0);
    self.Await("the error", [&] {
      fi_cq_tagged_entry entry;
      return fi_cq_read(endpoint.rx_cq(), &entry, 1) == -FI_EAVAIL;
    });
    fi_cq_err_entry error;
    // Stands for whatever was on the stack.
    std::memset(&error, form == kMistaken ? 0xa5 : 0, sizeof error);
    ASSERT_EQ(fi_cq_readerr(endpoint.rx_cq(), &error, 0), 1);
    EXPECT_EQ(error.err, FI_ECANCELED);
  });
}

void DomainClosedFirst(Fabric& fabric, Form form) {
  Solo(fabric, [&](Rank& self) {
    conformance::Domain domain(self, {});
    Owned<fid_av> av = domain.OpenAv();
    Owned<fid_cq> cq = domain.OpenCq();
    Owned<fid_ep> ep = domain.OpenEndpoint(*av, *cq);
    ASSERT_EQ(fi_enable(ep.get()), 0);
    if (form == kMistaken) {
      ASSERT_EQ(fi_close(&domain.domain->fid), 0);
    }
    ep.reset();
    cq.reset();
    av.reset();
    domain.domain.reset();
  });
}

}  // namespace fisim::cases
