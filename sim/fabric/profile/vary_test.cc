#include "sim/fabric/profile/vary.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>
#include <string>

#include "sim/fabric/profile/atomics.h"
#include "sim/fabric/profile/bits.h"
#include "sim/fabric/profile/fields.h"
#include "sim/fabric/profile/negotiation_fixture.h"

namespace fisim::profile {
namespace {

using ::testing::ElementsAre;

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
  EXPECT_THAT(
      varied,
      ElementsAre("atomics.datatypes", "atomics.fetch_ops", "atomics.max_count",
                  "atomics.ops", "cq_size", "eager_limit",
                  "local_keys_conflict", "msg_prefix_size", "optional_mode",
                  "optional_mr_mode", "unexpected_messages",
                  "unhinted.cq_data_size", "unhinted.inject_size",
                  "unhinted.iov_limit", "unhinted.max_datagram_size",
                  "unhinted.max_ep_contexts", "unhinted.max_msg_size",
                  "unhinted.max_order_size", "unhinted.max_sharers",
                  "unhinted.mr_key_size", "unhinted.rma_iov_limit",
                  "unhinted.rx_size", "unhinted.tag_bits", "unhinted.tx_size"));
}

class Strict : public Negotiation {
 protected:
  Strict() {
    hints_->caps = FI_MSG | FI_RMA;
    hints_->tx_attr->msg_order = FI_ORDER_WAW;
  }

  // Every value that seeds give each of some attributes.
  std::map<std::string, std::set<size_t>> Draws(uint64_t flags = 0) {
    const Profile strict = LoadProfile("strict").value();
    std::map<std::string, std::set<size_t>> seen;
    for (uint64_t seed = 1; seed <= 100; ++seed) {
      choice::Chooser chooser(seed);
      profile_ = strict;
      Vary(chooser, profile_);
      const fi_info* info = Ask(nullptr, nullptr, flags);
      EXPECT_NE(info, nullptr) << refusal_;
      if (info == nullptr) break;
      seen["key"].insert(info->domain_attr->mr_key_size);
      seen["data"].insert(info->domain_attr->cq_data_size);
      seen["contexts"].insert(info->domain_attr->max_ep_tx_ctx);
      seen["sharers"].insert(info->domain_attr->max_ep_srx_ctx);
      seen["message"].insert(info->ep_attr->max_msg_size);
      seen["ordered"].insert(info->ep_attr->max_order_waw_size);
    }
    return seen;
  }

  static constexpr size_t kLongest = size_t{1} << 40;
};

TEST_F(Strict, ShrinksWhatTheHintsLeaveOpen) {
  auto seen = Draws();
  EXPECT_THAT(seen["key"], ElementsAre(2, 4, 8));
  EXPECT_THAT(seen["data"], ElementsAre(0, 4, 8));
  EXPECT_THAT(seen["contexts"], ElementsAre(1, 4, 256));
  EXPECT_THAT(seen["sharers"], ElementsAre(0, 256));
  EXPECT_THAT(seen["message"], ElementsAre(1 << 24, 1 << 30, kLongest));
  EXPECT_THAT(seen["ordered"],
              ElementsAre(0, 8, 4096, 1 << 24, 1 << 30, kLongest));
}

TEST_F(Strict, GivesAllThatTheHintsAskFor) {
  hints_->domain_attr->mr_key_size = 8;
  hints_->domain_attr->cq_data_size = 1;
  hints_->ep_attr->tx_ctx_cnt = 8;
  hints_->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
  hints_->ep_attr->max_order_waw_size = 1 << 25;
  auto seen = Draws();
  EXPECT_THAT(seen["key"], ElementsAre(8));
  EXPECT_THAT(seen["data"], ElementsAre(4, 8));
  EXPECT_THAT(seen["contexts"], ElementsAre(8, 256));
  EXPECT_THAT(seen["sharers"], ElementsAre(256));
  EXPECT_THAT(seen["message"], ElementsAre(1 << 25, 1 << 30, kLongest));
  EXPECT_THAT(seen["ordered"], ElementsAre(1 << 25, 1 << 30, kLongest));
}

TEST_F(Strict, HoldsNothingBackThatAUtilityProviderCannotAskFor) {
  hints_->ep_attr->type = FI_EP_MSG;
  auto seen = Draws(kCoreProviderOnly);
  EXPECT_THAT(seen["key"], ElementsAre(8));
  EXPECT_THAT(seen["data"], ElementsAre(4, 8));
  EXPECT_THAT(seen["message"], ElementsAre(kLongest));
  EXPECT_THAT(seen["ordered"], ElementsAre(kLongest));
}

TEST(Vary, LeavesTheCommonAtomics) {
  const Profile strict = LoadProfile("strict").value();
  for (uint64_t seed = 1; seed <= 50; ++seed) {
    choice::Chooser chooser(seed);
    Profile profile = strict;
    Vary(chooser, profile);
    for (const fi_datatype type : {FI_INT32, FI_UINT64, FI_DOUBLE}) {
      for (const fi_op op : {FI_SUM, FI_ATOMIC_READ, FI_ATOMIC_WRITE}) {
        EXPECT_GE(MaxAtomicBytes(profile, api::Kind::kFetchAtomic, type, op),
                  api::SizeOf(type));
      }
    }
    EXPECT_GE(
        MaxAtomicBytes(profile, api::Kind::kCompareAtomic, FI_INT32, FI_MSWAP),
        4);
  }
}

// Stored pins and recordings hold these numbers.
TEST(Vary, APinChangesItsOwnFieldAndNoOther) {
  const Profile strict = LoadProfile("strict").value();
  for (const auto& [ordinal, assignment] :
       std::map<uint64_t, const char*>{{2, "unhinted.tx_size=24"},
                                       {4, "unhinted.inject_size=0"},
                                       {7, "unhinted.cq_data_size=8"},
                                       {8, "unhinted.tag_bits=64"},
                                       {11, "unexpected_messages=0"},
                                       {12, "unhinted.mr_key_size=4"},
                                       {15, "unhinted.max_order_size=4096"},
                                       {22, "atomics.max_count=4"}}) {
    choice::Chooser chooser(std::nullopt);
    const choice::Choice pin[] = {{choice::Site::kProfileField, "profile",
                                   api::Call::kGetinfo, ordinal, 0, 1}};
    chooser.Pin(pin);
    Profile pinned = strict;
    Vary(chooser, pinned);
    Profile expected = strict;
    ASSERT_EQ(OverrideProfile(assignment, expected), absl::OkStatus());
    for (const Field& field : Fields()) {
      EXPECT_EQ(field.get(pinned), field.get(expected)) << field.name;
    }
  }
}

}  // namespace
}  // namespace fisim::profile
