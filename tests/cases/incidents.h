// Five incidents from libfabric's users' mailing list. Each cost its author
// days, and none gave an error that the author saw. A program's last
// argument tells how far it got, even if it hung.
#ifndef TESTS_CASES_INCIDENTS_H_
#define TESTS_CASES_INCIDENTS_H_

#include <cstdint>
#include <string>

#include "tests/cases/program.h"

namespace fisim::cases {

// Two ranks write to each other with CQ data. The mistake leaves FI_WRITE out
// of the hints, and never reads the transmit CQ.
inline constexpr int kWrites = 600;
struct WriteTally {  // Of the first rank.
  int accepted = 0;
  int first_refused = 0;  // From 1; 0 if no post was refused.
  int arrived = 0;
};
void WriteWithCqData(Fabric& fabric, Form form, WriteTally& tally);

struct Completions {
  int sends = 0;
  int receives = 0;
};

// One rank sends to itself, from one endpoint to another. The mistake names the
// receiving endpoint as the source of each receive.
void SendBetweenOwnEndpoints(Fabric& fabric, Form form, Completions& done);

// Eight threads keep 16 large sends in flight each, and now and then some never
// complete. The cause was never found; these are the candidates.
enum class Culprit : uint8_t {
  kNone,
  kWrongTag,       // One receive is posted with another's tag.
  kFailedReceive,  // The receiver drops an error that the sender never hears
                   // of.
  kStuckSend,      // One send never leaves, and blocks all behind it.
  kThreadLevel,    // The threads share an endpoint that is not thread safe.
};
inline constexpr int kThreadedSends = 8 * 16;
void SendFromThreads(Fabric& fabric, Culprit culprit, Completions& done);

// Two hosts greet each other. The mistake takes the first result of fi_getinfo.
void GreetAnotherHost(Fabric& fabric, Form form, std::string& domain);
// The mistake has no plan for a provider without atomics.
void AskForAtomics(Fabric& fabric, Form form);

// A client sends its address to a server on a known port, which replies.
enum class Slip : uint8_t {
  kNone,
  kRepliesToZero,  // The server takes an FI_AV_MAP for a table.
  kNoHtons,        // The client leaves the port in host order.
};
void ReplyToAClient(Fabric& fabric, Slip slip, std::string& replied_to);

}  // namespace fisim::cases

#endif  // TESTS_CASES_INCIDENTS_H_
