// GoogleTest cases with several libfabric ranks in one process.
//
//   FABRIC_TEST(Greeting, Arrives) {
//     fabric.Rank("server", [](fisim::Rank& self) {
//       EXPECT_EQ(self.Open().Recv().bytes, "hello");
//     });
//     fabric.Rank("client", [](fisim::Rank& self) {
//       fisim::Endpoint& endpoint = self.Open();
//       endpoint.Send(endpoint.Peer("server"), "hello");
//     });
//   }
//
// The body runs once for each seed, so it must keep no state between runs.
// The same binary runs on a real provider under FI_SIM_REAL_PROVIDER=<name>.
#ifndef FISIM_TESTING_H_
#define FISIM_TESTING_H_

#include <gtest/gtest.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "fisim/endpoint.h"  // IWYU pragma: export
#include "fisim/fabric.h"    // IWYU pragma: export
#include "fisim/outcome.h"   // IWYU pragma: export
#include "fisim/rank.h"      // IWYU pragma: export

// Like TEST. The body has a fisim::Fabric named `fabric`.
#define FABRIC_TEST(suite, name)                                    \
  static void FabricTest_##suite##_##name(::fisim::Fabric& fabric); \
  TEST(suite, name) { ::fisim::Test(FabricTest_##suite##_##name); } \
  static void FabricTest_##suite##_##name(::fisim::Fabric& fabric)

#endif  // FISIM_TESTING_H_
