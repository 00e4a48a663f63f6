#include "sim/profile/negotiate.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/profile/bits.h"
#include "sim/profile/fields.h"
#include "sim/profile/vary.h"

namespace fisim::profile {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;

class Negotiation : public testing::Test {
 protected:
  Negotiation() { hints_->ep_attr->type = FI_EP_RDM; }

  // Null if refused, and then `refusal_` says why.
  const fi_info* Ask(const char* node = nullptr, const char* service = nullptr,
                     uint64_t flags = 0) {
    const Asker asker = {5, [](absl::string_view name) {
                           return name == "server"
                                      ? std::optional(InterfaceIp(9, 0))
                                      : std::nullopt;
                         }};
    const Offer offer = Negotiate(
        profile_, asker, {version_, node, service, flags, hints_.get()});
    answer_.reset(offer.infos);
    refusal_.clear();
    for (const auto& [field, requested, offered] : offer.mismatches) {
      absl::StrAppend(&refusal_, field, ": ", requested, " / ", offered, "\n");
    }
    EXPECT_EQ(refusal_.empty(), offer.infos != nullptr);
    return offer.infos;
  }

  const fi_info& Get() {
    static const Info kNone(fi_allocinfo(), fi_freeinfo);
    EXPECT_NE(Ask(), nullptr) << refusal_;
    return answer_ ? *answer_ : *kNone;
  }

  std::string Refusal() {
    Ask();
    return refusal_;
  }

  // "domain source [destination]" of each result.
  static std::vector<std::string> Places(const fi_info* info) {
    std::vector<std::string> places;
    for (; info != nullptr; info = info->next) {
      std::string& place = places.emplace_back(info->domain_attr->name);
      for (const void* bytes : {info->src_addr, info->dest_addr}) {
        if (const auto address = DecodeAddress(bytes, info->addr_format)) {
          absl::StrAppend(&place, " ", ToString(*address));
        }
      }
    }
    return places;
  }

  void Use(absl::string_view name) { profile_ = LoadProfile(name).value(); }

  Profile profile_;
  uint32_t version_ = FI_VERSION(1, 17);
  Info hints_{fi_allocinfo(), fi_freeinfo};
  Info answer_{nullptr, fi_freeinfo};
  std::string refusal_;
};

TEST_F(Negotiation, WithoutHintsListsEveryTypeOnEveryInterface) {
  hints_.reset();
  std::vector<fi_ep_type> types;
  for (const fi_info* info = Ask(); info != nullptr; info = info->next) {
    types.push_back(info->ep_attr->type);
    EXPECT_EQ(info->fabric_attr->prov_name, nullptr);
    EXPECT_EQ(info->mode, 0);
    EXPECT_EQ(info->tx_attr->msg_order, kAllOrders);
    EXPECT_EQ((info->caps & FI_RMA) != 0, info->ep_attr->type != FI_EP_DGRAM);
    EXPECT_FALSE(info->caps & FI_SOURCE_ERR);
  }
  EXPECT_THAT(types,
              ElementsAre(FI_EP_RDM, FI_EP_RDM, FI_EP_RDM, FI_EP_MSG, FI_EP_MSG,
                          FI_EP_MSG, FI_EP_DGRAM, FI_EP_DGRAM, FI_EP_DGRAM));
}

TEST_F(Negotiation, TakesHintsThatLackTheirParts) {
  const fi_info bare = {.mode = ~uint64_t{0}};
  Use("verbs");
  answer_.reset(
      Negotiate(profile_, {}, {.version = version_, .hints = &bare}).infos);
  ASSERT_NE(answer_, nullptr);
  EXPECT_EQ(answer_->domain_attr->mr_mode, kMrBasicBits | FI_MR_LOCAL);
}

TEST_F(Negotiation, NamingOneDirectionTurnsTheOthersOff) {
  constexpr uint64_t kReach = FI_LOCAL_COMM | FI_REMOTE_COMM;
  hints_->caps = FI_RMA;
  EXPECT_EQ(Get().caps, FI_RMA | kRmaDirections | kReach);
  hints_->caps = hints_->rx_attr->caps =
      FI_RMA | FI_REMOTE_WRITE | FI_RMA_EVENT;
  EXPECT_EQ(Get().caps, hints_->caps | kReach);
  EXPECT_EQ(Get().tx_attr->caps, FI_RMA);
  EXPECT_EQ(Get().rx_attr->caps, hints_->caps);
}

TEST_F(Negotiation, NamesEveryHintThatFails) {
  Use("rxm-1.5");
  hints_->caps = FI_MSG | FI_ATOMIC;
  hints_->tx_attr->size = 385;
  hints_->domain_attr->mr_mode = kMrBasicBits;
  EXPECT_THAT(Refusal(), StartsWith("hints->caps: FI_MSG | FI_ATOMIC / "));
  EXPECT_THAT(Refusal(), HasSubstr("(lacks FI_ATOMIC)\n"));
  EXPECT_THAT(Refusal(),
              HasSubstr("hints->tx_attr->size: 385 / at most 384\n"));
  hints_->ep_attr->type = FI_EP_MSG;
  EXPECT_EQ(Refusal(), "hints->ep_attr->type: FI_EP_MSG / FI_EP_RDM\n");
}

TEST_F(Negotiation, GivesOnlyTheOrderThatIsAskedFor) {
  hints_->caps = FI_MSG | FI_RMA;
  EXPECT_EQ(Get().tx_attr->msg_order, 0);
  EXPECT_EQ(Get().ep_attr->max_order_waw_size, 0);
  hints_->tx_attr->msg_order = FI_ORDER_WAW;
  EXPECT_EQ(Get().rx_attr->msg_order, FI_ORDER_WAW);
  EXPECT_EQ(Get().ep_attr->max_order_waw_size, profile_.max_msg_size);
  EXPECT_EQ(Get().rx_attr->comp_order, 0);

  hints_->domain_attr->mr_mode = kMrBasicBits;
  Use("efa");
  EXPECT_THAT(Refusal(), HasSubstr("lacks FI_ORDER_WAW"));
  Use("gni");
  EXPECT_EQ(Get().tx_attr->msg_order, FI_ORDER_SAS);
}

TEST_F(Negotiation, GivesRxmTheOrderThatItAssumesAndNoNeedlessMode) {
  Use("strict");
  hints_->ep_attr->type = FI_EP_MSG;
  hints_->mode = FI_CONTEXT;
  ASSERT_NE(Ask(nullptr, nullptr, kCoreProviderOnly), nullptr);
  EXPECT_EQ(answer_->tx_attr->msg_order, kAllOrders);
  EXPECT_EQ(answer_->mode, 0);
}

TEST_F(Negotiation, GivesRxmWhatItUsesAndNoMoreSegmentsThanItHolds) {
  hints_->ep_attr->type = FI_EP_MSG;
  hints_->caps = FI_RMA | FI_WRITE;
  ASSERT_NE(Ask(nullptr, nullptr, kCoreProviderOnly), nullptr);
  EXPECT_EQ(WithImpliedDirections(FI_MSG | FI_RMA) & ~answer_->caps, 0);
  EXPECT_EQ(answer_->tx_attr->iov_limit, 4);
}

TEST_F(Negotiation, ServesUtilityProvidersOnlyWithSocketAddresses) {
  Use("gni");
  hints_->ep_attr->type = FI_EP_MSG;
  EXPECT_NE(Ask(), nullptr);
  EXPECT_EQ(Ask(nullptr, nullptr, kCoreProviderOnly), nullptr);
}

TEST_F(Negotiation, DemandsModesOnlyOfThoseWhoOfferThem) {
  hints_->mode = FI_CONTEXT | FI_MSG_PREFIX;
  hints_->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_HMEM;
  EXPECT_EQ(Get().mode, 0);
  EXPECT_EQ(Get().ep_attr->msg_prefix_size, 0);
  Use("strict");
  EXPECT_EQ(Get().mode, hints_->mode);
  EXPECT_EQ(Get().ep_attr->msg_prefix_size, 16);
  EXPECT_EQ(Get().domain_attr->mr_mode, FI_MR_LOCAL);
  profile_.mode = FI_CONTEXT2;
  EXPECT_THAT(Refusal(), HasSubstr("only with FI_CONTEXT2"));
}

TEST_F(Negotiation, RxCqDataIsThePriceOfCqData) {
  profile_.mode = FI_RX_CQ_DATA;
  EXPECT_EQ(Get().domain_attr->cq_data_size, 0);
  hints_->domain_attr->cq_data_size = 4;
  EXPECT_THAT(Refusal(), HasSubstr("only with FI_RX_CQ_DATA"));
  hints_->mode = FI_RX_CQ_DATA;
  EXPECT_EQ(Get().domain_attr->cq_data_size, 8);
}

TEST_F(Negotiation, MrModesMatterOnlyToRmaTargets) {
  Use("gni");
  EXPECT_FALSE(Get().caps & FI_RMA);
  hints_->caps = FI_MSG;
  EXPECT_EQ(Get().domain_attr->mr_mode, 0);
  hints_->caps = FI_RMA;
  EXPECT_THAT(Refusal(),
              StartsWith("hints->domain_attr->mr_mode: 0 / only with"));
}

TEST_F(Negotiation, KeepsTheOldMrModes) {
  hints_->caps = FI_RMA;
  int& mr_mode = hints_->domain_attr->mr_mode;
  for (const int old : {kMrBasic, kMrScalable}) {
    mr_mode = old;
    EXPECT_EQ(Get().domain_attr->mr_mode, old);
    mr_mode |= FI_MR_LOCAL;
    EXPECT_THAT(Refusal(), HasSubstr("lacks FI_MR_LOCAL"));
  }
  version_ = FI_VERSION(1, 4);
  mr_mode = 0;
  EXPECT_EQ(Get().domain_attr->mr_mode, kMrScalable);
  profile_.mr_mode = kMrBasicBits | FI_MR_LOCAL;
  EXPECT_THAT(Refusal(), HasSubstr("only with FI_LOCAL_MR"));
  hints_->mode = kModeLocalMr;
  EXPECT_EQ(Get().domain_attr->mr_mode, kMrBasic);
  EXPECT_EQ(Get().mode, kModeLocalMr);
  mr_mode = kMrScalable;
  EXPECT_THAT(Refusal(), HasSubstr("FI_MR_SCALABLE / only with"));
}

TEST_F(Negotiation, CountsContexts) {
  hints_->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
  hints_->ep_attr->rx_ctx_cnt = 4;
  EXPECT_EQ(Get().ep_attr->tx_ctx_cnt, FI_SHARED_CONTEXT);
  EXPECT_EQ(Get().ep_attr->rx_ctx_cnt, 4);
  Use("rxd");
  EXPECT_EQ(Refusal(),
            "hints->ep_attr->tx_ctx_cnt: FI_SHARED_CONTEXT / 1\n"
            "hints->ep_attr->rx_ctx_cnt: 4 / at most 1\n");
}

TEST_F(Negotiation, WidensTagsAsFarAsTheProfileGoes) {
  Use("strict");
  hints_->caps = FI_TAGGED;
  EXPECT_EQ(Get().ep_attr->mem_tag_format, 0xaaaaaaaaaaaa);
  hints_->ep_attr->mem_tag_format = 0xffff0000ffff0000;
  EXPECT_EQ(Get().ep_attr->mem_tag_format, 0xaaaaaaaaaaaaaaaa);
  Use("cxi");
  EXPECT_THAT(Refusal(), HasSubstr("64 / at most 48"));
}

TEST_F(Negotiation, PlacesEndpoints) {
  EXPECT_THAT(Places(Ask()), ElementsAre("sim0 240.0.0.5:0", "sim1 241.0.0.5:0",
                                         "lo 127.0.0.1:0"));
  EXPECT_THAT(
      Places(Ask(nullptr, "7910", FI_SOURCE)),
      ElementsAre("sim0 0.0.0.0:7910", "sim1 0.0.0.0:7910", "lo 0.0.0.0:7910"));
  EXPECT_THAT(Places(Ask("241.0.0.5", "1", FI_SOURCE)),
              ElementsAre("sim1 241.0.0.5:1"));
  EXPECT_THAT(Places(Ask("server", "2")),
              ElementsAre("sim0 240.0.0.5:0 240.0.0.9:2"));
  EXPECT_THAT(Places(Ask("localhost", "3")),
              ElementsAre("lo 127.0.0.1:0 127.0.0.1:3"));
  EXPECT_THAT(Places(Ask("fi_sockaddr_in://241.0.0.9:4")),
              ElementsAre("sim1 241.0.0.5:0 241.0.0.9:4"));
  hints_->domain_attr->name = strdup("sim1");
  EXPECT_THAT(Places(Ask()), ElementsAre("sim1 241.0.0.5:0"));
}

TEST_F(Negotiation, RefusesAddressesThatItCannotHave) {
  EXPECT_EQ(Ask("server", nullptr, FI_SOURCE), nullptr);
  EXPECT_EQ(Ask("server", nullptr, FI_NUMERICHOST), nullptr);
  EXPECT_EQ(Ask("nobody.invalid"), nullptr);
  EXPECT_EQ(Ask(nullptr, "65536"), nullptr);
  hints_->src_addr = strdup("short");
  hints_->src_addrlen = 6;
  EXPECT_THAT(Refusal(), StartsWith("hints->src_addr: 6 bytes"));
}

TEST_F(Negotiation, EveryProfileAcceptsItsOwnAnswersAsHints) {
  for (const std::string& name : BuiltInProfiles()) {
    Use(name);
    const Info all(Negotiate(profile_, {5}, {.version = version_}).infos,
                   fi_freeinfo);
    ASSERT_NE(all, nullptr) << name;
    for (const fi_info* info = all.get(); info != nullptr; info = info->next) {
      hints_.reset(fi_dupinfo(info));
      const std::string before = fi_tostr(hints_.get(), FI_TYPE_INFO);
      EXPECT_EQ(fi_tostr(&Get(), FI_TYPE_INFO), before) << name;
    }
  }
}

TEST_F(Negotiation, SeedsVaryStrictButNeverBelowTheHints) {
  const Profile strict = LoadProfile("strict").value();
  hints_->mode = FI_CONTEXT | FI_ASYNC_IOV;
  hints_->tx_attr->inject_size = 100;
  std::set<uint64_t> modes;
  std::set<size_t> sizes;
  std::set<std::string> first_interfaces;
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    choice::Chooser chooser(seed);
    profile_ = strict;
    profile_.seed_orders_interfaces = true;
    Vary(chooser, profile_);
    const fi_info& info = Get();
    EXPECT_EQ(info.tx_attr->inject_size, 100);
    modes.insert(info.mode);
    sizes.insert(info.tx_attr->size);
    first_interfaces.insert(info.domain_attr->name);
  }
  EXPECT_THAT(modes, ElementsAre(0, FI_ASYNC_IOV, FI_CONTEXT, hints_->mode));
  EXPECT_THAT(sizes, ElementsAre(16, 24, 32, 48, 64));
  EXPECT_THAT(first_interfaces, ElementsAre("lo", "sim0", "sim1"));
}

TEST(Vary, ChangesEachOfStrictsValuesButNotOneThatWasSet) {
  const Profile strict = LoadProfile("strict").value();
  std::set<absl::string_view> varied;
  for (uint64_t seed = 1; seed <= 50; ++seed) {
    choice::Chooser chooser(seed);
    Profile profile = strict;
    Vary(chooser, profile);
    for (const Field& field : Fields()) {
      if (field.get(profile) != field.get(strict)) varied.insert(field.name);
    }
    profile = strict;
    profile.eager_limit = 100;
    Vary(chooser, profile);
    EXPECT_EQ(profile.eager_limit, 100);
  }
  EXPECT_THAT(varied, ElementsAre("cq_size", "eager_limit", "optional_mode",
                                  "optional_mr_mode", "unexpected_messages",
                                  "unhinted.cq_data_size",
                                  "unhinted.inject_size", "unhinted.iov_limit",
                                  "unhinted.rma_iov_limit", "unhinted.rx_size",
                                  "unhinted.tag_bits", "unhinted.tx_size"));
}

TEST(Addresses, SurviveEveryFormat) {
  for (const Name& name : kSimulatedFormatNames) {
    const auto format = static_cast<uint32_t>(name.value);
    for (const Address address :
         {Address{}, Address{kLoopbackIp, 7910}, Address{UINT32_MAX, 65535}}) {
      const std::string bytes = EncodeAddress(address, format);
      EXPECT_EQ(bytes.size(), AddressSize(format));
      EXPECT_EQ(DecodeAddress(bytes.data(), format), address) << name.text;
      EXPECT_EQ(ParseUri(ToUri(address, format)), address) << name.text;
    }
    EXPECT_EQ(DecodeAddress(std::string(64, 'x').c_str(), format),
              std::nullopt);
  }
}

}  // namespace
}  // namespace fisim::profile
