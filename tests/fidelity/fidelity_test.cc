// Keeps the table of docs/fidelity.md true: runs each probe on each real
// provider and on its profile, and compares what it sees with the table's cell.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rdma/fabric.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "fisim/profile.h"
#include "sim/fabric/profile/file.h"
#include "sim/fabric/profile/load.h"
#include "sim/fabric/profile/probe/measure.h"
#include "sim/fabric/profile/probe/probe.h"

namespace fisim::probe {
namespace {

struct Column {
  size_t index;
  std::string profile;
  std::string provider;
  std::string domain;
};

void PrintTo(const Column& column, std::ostream* out) {
  *out << column.profile;
}

struct Cell {
  std::string real;
  std::string simulated;
};

// A row is "| `probe` | cell | ... |", and a cell "both" or "real ≠ simulated".
std::map<std::string, Cell> ReadColumn(const Column& column) {
  std::map<std::string, Cell> cells;
  const std::string page = profile::ReadTextFile("docs/fidelity.md").value();
  for (absl::string_view line : absl::StrSplit(page, '\n')) {
    if (!absl::ConsumePrefix(&line, "| `") ||
        !absl::ConsumeSuffix(&line, " |")) {
      continue;
    }
    const std::vector<absl::string_view> row = absl::StrSplit(line, " | ");
    const std::vector<std::string> sides =
        absl::StrSplit(row.at(column.index), " **≠** ");
    cells[std::string(absl::StripSuffix(row[0], "`"))] = {sides.front(),
                                                          sides.back()};
  }
  return cells;
}

// Libfabric starts once, here, and not in each of the hundreds of processes
// that are forked. The plugin reads its settings only when it is first used.
void StartLibfabric() {
  setenv("FI_PROVIDER_PATH", std::filesystem::absolute("sim/provider").c_str(),
         1);
  setenv("FI_SIM_CHECK", "0", 1);  // Probes break the rules on purpose.
  setenv("FI_SIM_JOB",
         absl::StrCat("fidelity-", absl::ToUnixNanos(absl::Now())).c_str(), 1);
  setenv("FI_SOCKETS_PE_WAITTIME", "0", 1);  // Or its threads spin.
  fi_param* parameters = nullptr;
  int count = 0;
  ASSERT_EQ(fi_getparams(&parameters, &count), 0);
  fi_freeparams(parameters);
}

// A busy machine can make an event look like silence, so what differs is tried
// again with more patience.
void ExpectColumn(const Column& column, Target target,
                  std::string Cell::*side) {
  const std::map<std::string, Cell> cells = ReadColumn(column);
  for (const Probe& probe : AllProbes()) {
    const std::string& expected = cells.at(std::string(probe.name)).*side;
    std::string seen;
    for (const int milliseconds : {30, 200, 1000}) {
      target.patience = absl::Milliseconds(milliseconds);
      seen = Observe(probe, target).seen;
      if (seen == expected) break;
    }
    EXPECT_EQ(seen, expected) << probe.name;
  }
}

class Fidelity : public testing::TestWithParam<Column> {
 protected:
  static void SetUpTestSuite() { StartLibfabric(); }
};

TEST_P(Fidelity, AtLeastFortyBehavioursAgree) {
  const std::map<std::string, Cell> cells = ReadColumn(GetParam());
  EXPECT_EQ(cells.size(), AllProbes().size());
  EXPECT_GE(std::count_if(cells.begin(), cells.end(),
                          [](const auto& row) {
                            return row.second.real == row.second.simulated;
                          }),
            40);
}

TEST_P(Fidelity, TheProfileDoesWhatTheTableSays) {
  setenv("FI_SIM_PROFILE", GetParam().profile.c_str(), 1);
  ExpectColumn(GetParam(), {"sim"}, &Cell::simulated);
}

TEST_P(Fidelity, TheProviderDoesWhatTheTableSays) {
  const std::string modelled = LoadProfile(GetParam().profile).value().release;
  const std::string running =
      absl::StrCat(FI_MAJOR(fi_version()), ".", FI_MINOR(fi_version()));
  if (running != modelled) {
    GTEST_SKIP() << "needs libfabric " << modelled << ", not " << running;
  }
  ExpectColumn(GetParam(), {GetParam().provider, GetParam().domain},
               &Cell::real);
}

INSTANTIATE_TEST_SUITE_P(Of, Fidelity,
                         testing::Values(Column{1, "tcp", "tcp", "lo"},
                                         Column{2, "sockets", "sockets", "lo"},
                                         Column{3, "shm", "shm", ""},
                                         Column{4, "rxd", "udp;ofi_rxd", "lo"}),
                         testing::PrintToStringParamName());

class Probing : public Fidelity {
 protected:
  // Probes the simulator, with these fields set, as if it were unknown.
  static absl::StatusOr<std::string> Measured(const char* fields,
                                              std::span<const Probe> probes,
                                              absl::Duration timeout) {
    setenv("FI_SIM_PROFILE", "default", 1);
    setenv("FI_SIM_SET", fields, 1);
    absl::StatusOr<std::string> text =
        Measure({"sim", "", absl::Milliseconds(200), timeout}, probes,
                [](absl::string_view, absl::string_view) {});
    unsetenv("FI_SIM_SET");
    return text;
  }
};

TEST_F(Probing, FindsPlantedBehaviours) {
  std::vector<Probe> probes;
  for (const Probe& probe : AllProbes()) {
    if (probe.name == "bad_key_read" || probe.name == "truncated_receive" ||
        probe.name == "full_rx_queue") {
      probes.push_back(probe);
    }
  }
  const absl::StatusOr<std::string> text = Measured(
      "tx_size=7,bad_key_errno=FI_EIO,truncation=success,enforce_rx_size=false",
      probes, absl::Seconds(60));
  ASSERT_TRUE(text.ok()) << text.status();
  const Profile found =
      profile::ParseProfile(*text, "", "", LoadProfile).value();
  EXPECT_EQ(found.evidence, Evidence::kMeasured);
  EXPECT_EQ(found.tx_size, 7);
  EXPECT_EQ(found.bad_key_errno, FI_EIO);
  EXPECT_EQ(found.truncation, Truncation::kSuccess);
  EXPECT_FALSE(found.enforce_rx_size);
}

TEST_F(Probing, RecordsACrashAndGoesOn) {
  const Probe probes[] = {
      {"dies", [](const Target&) -> Observation { std::abort(); }},
      {"lives", [](const Target&) { return Observation{"well"}; }}};
  EXPECT_THAT(
      Measured("", probes, absl::Seconds(60)).value(),
      testing::EndsWith("dies = \"crashes (Aborted)\"\nlives = \"well\"\n"));
}

TEST_F(Probing, EndsAProbeThatHangs) {
  const Probe stuck = {"stuck", [](const Target&) -> Observation {
                         for (;;) pause();
                       }};
  EXPECT_EQ(Observe(stuck, {.timeout = absl::Milliseconds(10)}).seen, "hangs");
}

}  // namespace
}  // namespace fisim::probe
